//! Imports run one way, as `docs/architecture.md` draws them.

use crate::support::in_project;

/// A module may use only those before it.
const LAYERS: &str = "error limits tuning pool json model units cause input formats filter fold summary \
                      report snapshot reader mcp";

#[test]
fn each_module_uses_only_those_below_it_and_names_them() {
    let layers: Vec<_> = LAYERS.split(' ').collect();
    let source = in_project("src");
    let mut imports = 0;
    for file in walkdir::WalkDir::new(&source).into_iter().map(Result::unwrap) {
        let module = file.path().strip_prefix(&source).unwrap().iter().next().unwrap_or_default();
        let module = module.to_str().unwrap().trim_end_matches(".rs");
        if !file.file_type().is_file() || ["bin", "lib"].contains(&module) {
            continue;
        }
        let level = layers.iter().position(|layer| *layer == module).expect(module);
        let text = std::fs::read_to_string(file.path()).unwrap();
        for line in text.lines().filter(|line| !line.trim_start().starts_with("//")) {
            for path in line.split("crate::").skip(1) {
                let mut used = path.split("::").next().unwrap().split(['{', '}', ',', ' ', ';']);
                let is_below = |name: &str| name.is_empty() || layers[..=level].contains(&name);
                assert!(used.all(is_below), "{}: {line}", file.path().display());
                imports += 1;
            }
        }
    }
    assert!(imports > 100);
}
