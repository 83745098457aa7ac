//! The `leeway` command.

fn main() -> std::process::ExitCode {
    let itself = std::env::current_exe().map_or_else(|_| "leeway".into(), Into::into);
    leeway_cli::main(&[itself], std::env::args_os()).into()
}
