//! The command-line tool, which `crates/cli` holds. It is built from this package, so that `cargo install` finds it.

fn main() -> std::process::ExitCode {
    newsstand_cli::run(newsstand::BUILD)
}
