use std::process::ExitCode;

// Reading logs is millions of small allocations across threads, where this allocator is faster.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    dryfire::cli::run()
}
