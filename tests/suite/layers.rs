//! Imports run one way, as `docs/architecture.md` draws them, and never in a circle within a folder.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::support::in_project;

/// A module may use only those before it, except that reading and querying do not know each other.
const LAYERS: &str = "error limits scan table query read app";

#[test]
fn each_module_uses_only_those_below_it_and_names_them() {
    let layers: Vec<_> = LAYERS.split(' ').collect();
    let source = in_project("src");
    let mut imports = 0;
    for file in walkdir::WalkDir::new(&source).into_iter().map(Result::unwrap) {
        let module = file.path().strip_prefix(&source).unwrap().iter().next().unwrap_or_default();
        let module = module.to_str().unwrap().trim_end_matches(".rs");
        if !file.file_type().is_file() || ["main", "lib"].contains(&module) {
            continue;
        }
        let level = layers.iter().position(|layer| *layer == module).expect(module);
        let text = std::fs::read_to_string(file.path()).unwrap();
        for line in text.lines().filter(|line| !line.trim_start().starts_with("//")) {
            for path in line.split("crate::").skip(1) {
                let mut used = path.split("::").next().unwrap().split(['{', '}', ',', ' ', ';']);
                let is_below = |name: &str| {
                    name.is_empty()
                        || layers[..=level].contains(&name) && (module, name) != ("read", "query")
                };
                assert!(used.all(is_below), "{}: {line}", file.path().display());
                imports += 1;
            }
        }
    }
    assert!(imports > 100);
}

#[test]
fn no_modules_in_a_folder_import_each_other() {
    let (folder, mut modules) = (in_project("src"), Modules::default());
    for file in walkdir::WalkDir::new(&folder).into_iter().map(Result::unwrap) {
        let path = file.path().strip_prefix(&folder).unwrap();
        if path.extension().is_some_and(|extension| extension == "rs") {
            let mut module = vec!["crate"];
            let parts = path.iter().map(|part| part.to_str().unwrap());
            let parts = parts.filter(|part| !["lib.rs", "mod.rs"].contains(part));
            module.extend(parts.map(|part| part.trim_end_matches(".rs")));
            modules.add(&module.join("::"), &std::fs::read_to_string(file.path()).unwrap());
        }
    }
    assert!(modules.sibling_imports().len() > 10, "too few imports were understood");
    let circles = modules.circles();
    assert!(circles.is_empty(), "these modules import each other:\n{}", circles.join("\n"));
}

#[test]
fn a_circle_is_found_however_its_imports_are_written() {
    let circles_if_c_says = |text: &str| {
        let mut modules = Modules::default();
        modules.add("crate::top", "pub use a::{Inner as A};\npub use b::B;\nstruct Shared;");
        modules.add("crate::top::a", "use super::{\n    Shared,\n    B,\n};");
        modules.add("crate::top::b", "");
        modules.add("crate::top::b::inner", "fn f() { crate::top::c::f() }");
        modules.add("crate::top::c", text);
        modules.circles()
    };
    for text in ["use super::A;", "use crate::top::{a::{self}};", "use crate::top; top::A::new()"] {
        assert_eq!(circles_if_c_says(text), ["crate::top: a -> b -> c -> a"], "{text}");
    }
    for text in ["use super::Shared;", "/// See [`super::A`]."] {
        assert!(circles_if_c_says(text).is_empty(), "{text}");
    }
}

/// The modules of one crate, by their full paths, such as `crate::formats::events`.
#[derive(Default)]
struct Modules(BTreeMap<String, Module>);

#[derive(Default)]
struct Module {
    /// Every path that the module's code mentions, as it is written.
    paths: Vec<String>,
    /// The path behind each name that a `use` brings in.
    imports: BTreeMap<String, String>,
}

impl Modules {
    fn add(&mut self, name: &str, text: &str) {
        // Unit tests end a file, and their `super` means the file rather than its folder.
        let text = text.split("\nmod tests {").next().unwrap();
        let lines: Vec<_> = text.lines().filter(|line| !line.trim().starts_with("//")).collect();
        let code = lines.join(" ").replace(" as ", "@");
        let is_in_path = |c: char| c.is_alphanumeric() || "_:@".contains(c);
        let mut module = Module::default();
        let mut is_in_use = false;
        // Each open brace of a `use` adds a prefix to the paths within it.
        let mut prefixes = Vec::new();
        for piece in code.split_inclusive(|c| !is_in_path(c)) {
            let word = piece.trim_end_matches(|c| !is_in_path(c));
            let (written, alias) = word.split_once('@').unwrap_or((word, ""));
            if is_in_use && piece.ends_with('{') {
                prefixes.push(word);
            } else if is_in_use && !word.is_empty() {
                let path = prefixes.concat() + written;
                let path = path.trim_end_matches("::self");
                let name = if alias.is_empty() { path.rsplit("::").next().unwrap() } else { alias };
                module.imports.insert(name.to_owned(), path.to_owned());
                module.paths.push(path.to_owned());
            } else if written.contains("::") {
                module.paths.push(written.to_owned());
            }
            if piece.ends_with('}') {
                prefixes.pop();
            }
            is_in_use = piece == "use " || is_in_use && !piece.ends_with(';');
        }
        self.0.insert(name.to_owned(), module);
    }

    /// The module that defines what `path` names in the module `from`. A path into another crate
    /// gives `from` itself.
    fn definer(&self, from: &str, path: &str) -> String {
        let mut at = from.to_owned();
        for name in path.split("::").filter(|name| *name != "self") {
            let child = format!("{at}::{name}");
            let import = self.0.get(&at).and_then(|module| module.imports.get(name));
            if name == "crate" {
                at = name.to_owned();
            } else if name == "super" {
                at.truncate(at.rfind("::").unwrap_or(at.len()));
            } else if self.0.contains_key(&child) {
                at = child;
            } else if let Some(import) = import
                // Following `use memchr::memchr` would never end.
                && import.split("::").next() != Some(name)
            {
                at = self.definer(&at, import);
                // What follows a type's name is a method or a variant, which no import defines.
                if name.starts_with(char::is_uppercase) {
                    break;
                }
            } else {
                break;
            }
        }
        at
    }

    /// The siblings that each module uses, itself or through its descendants.
    fn sibling_imports(&self) -> BTreeMap<String, BTreeSet<String>> {
        let mut imports = BTreeMap::<_, BTreeSet<_>>::new();
        for (user, module) in &self.0 {
            for path in &module.paths {
                let definer = self.definer(user, path);
                let [from, to] = [user, &definer].map(|it| it.split("::").collect::<Vec<_>>());
                // The paths of a module and its ancestor never part, so those may use each other.
                if let Some(fork) = from.iter().zip(&to).position(|(from, to)| from != to) {
                    let [from, to] = [from, to].map(|path| path[..=fork].join("::"));
                    imports.entry(from).or_default().insert(to);
                }
            }
        }
        imports
    }

    /// The shortest circle from each module, among the siblings that sort after it.
    fn circles(&self) -> Vec<String> {
        let imports = self.sibling_imports();
        let mut circles = Vec::new();
        for start in imports.keys() {
            let mut seen = BTreeSet::new();
            let mut trails = VecDeque::from([vec![start]]);
            while let Some(trail) = trails.pop_front() {
                let Some(used) = imports.get(trail[trail.len() - 1]) else { continue };
                if used.contains(start) {
                    let (folder, first) = start.rsplit_once("::").unwrap();
                    let names: Vec<_> = trail.iter().map(|it| &it[folder.len() + 2..]).collect();
                    circles.push(format!("{folder}: {} -> {first}", names.join(" -> ")));
                    break;
                }
                for next in used {
                    if next > start && seen.insert(next) {
                        trails.push_back([&trail[..], &[next]].concat());
                    }
                }
            }
        }
        circles
    }
}
