//! The `exprbench` command.

fn main() -> std::process::ExitCode {
    exprbench::cli::main()
}
