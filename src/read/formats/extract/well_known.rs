//! The programs that are so widely used that their names say nothing of anyone's work.

use std::sync::LazyLock;

use foldhash::HashSet;

const PROGRAMS: &str = "\
    7z ab adb alembic ansible ansible-playbook ant apk apply_patch apt apt-cache apt-get ar asdf \
    autoconf awk aws az base64 basename bash bat bazel bc biome black brew bun bundle bzip2 cabal cal \
    cargo cat cc chgrp chmod choco chown clang clang++ clang-format clang-tidy claude clear cmake cmd \
    cmp codex column comm command composer conda coverage cp crontab ctest curl cut cypress dart date \
    dd deno df diff dig dir dirname django-admin dmesg dnf docker docker-compose dotnet dpkg du duckdb \
    ed egrep elixir emacs esbuild eslint eval exec exit expr false fd ffmpeg ffprobe fgrep file find findstr \
    flake8 flutter free fzf gcc gcloud gdb gem gh ghc git glab go gofmt golangci-lint gpg gradle \
    gradlew grep gsutil gunzip gzip hatch head helm hexdump hg history hostname htop htpasswd id \
    ifconfig install ip ipython isort jar java javac jest jobs journalctl jq julia jupyter just \
    keytool kill killall kotlinc kubectl kustomize ld ldapsearch ldd less lldb ln ls lsblk lscpu lsof \
    lua make mamba man mariadb md5sum meson micromamba minikube mise mix mkdir mktemp mocha mongo \
    mongosh more mount mv mvn mvnw mypy mysql mysqldump nano nc netstat next nginx ninja nix nl nm \
    node nox nproc npm nslookup nvidia-smi nvim nvm objdump od open openssl pacman pandoc passwd paste \
    patch pdflatex pdm perf perl pg_dump pgrep php phpunit ping pip pipenv pipx pkill playwright pnpm \
    pod podman poetry popd powershell pre-commit prettier printenv printf prisma protoc ps psql pushd \
    pwd pwsh pyenv pylint pyright pytest python py r rails rake read readelf readlink realpath \
    redis-cli rg rm rmdir rscript rspec rsync rubocop ruby ruff rustc rustfmt rustup sbt scala scp \
    screen sed seq service sftp sh sha1sum sha256sum shellcheck shuf sort split sqlcmd sqlite3 ss ssh \
    ssh-keygen sshpass stack stat strace strings su submit svn swift sync systemctl tac tail tar \
    task tee telnet terraform test timeout tmux top touch tox tr tree ts-node tsc tsx turbo twine \
    type umount uname uniq unittest unset unzip uptime uv uvicorn valgrind venv vi vim vite vitest \
    wait watch wc webpack wget where whereis which who whoami winget xargs xcodebuild xxd xz yarn yes \
    yq yum zcat zig zip zsh zstd \
    copy-item get-childitem get-command get-content get-item get-location get-process \
    invoke-restmethod invoke-webrequest move-item new-item remove-item select-string set-content \
    start-process stop-process test-path";

/// A version may follow the names of some, as in `python3.12`.
pub fn is_well_known(program: &str) -> bool {
    static NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| PROGRAMS.split(' ').collect());
    let is_version = |version: &str| {
        version.len() <= "3.12".len() && version.bytes().all(|byte| b"0123456789.-".contains(&byte))
    };
    NAMES.contains(program)
        || NAMES.contains(&*program.to_ascii_lowercase())
        || ["python", "pip", "gcc", "clang"]
            .iter()
            .any(|name| program.strip_prefix(name).is_some_and(is_version))
}
