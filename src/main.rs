use std::process::ExitCode;

// Reading logs is millions of small allocations across threads, where this allocator is faster.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let status = dryfire::cli::run();
    // Otherwise the allocator hands its memory back piece by piece, just before the system takes all of it.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, -1);
    status
}
