//! The size of the pages that fresh memory comes in.

/// Keeps the process on small pages for as long as it lives.
///
/// Huge pages pay off for work on a lot of memory. Work on a little touches twice as much with them, and a virtual
/// machine may take milliseconds to get each one back from its host.
pub struct SmallPages {
    were_small: bool,
}

impl SmallPages {
    pub fn begin() -> Self {
        Self { were_small: keep_small(true) }
    }
}

impl Drop for SmallPages {
    fn drop(&mut self) {
        keep_small(self.were_small);
    }
}

/// Returns the earlier setting. A refusal costs only time.
#[cfg(target_os = "linux")]
fn keep_small(small: bool) -> bool {
    let earlier = nix::sys::prctl::get_thp_disable().unwrap_or_default();
    nix::sys::prctl::set_thp_disable(small).ok();
    earlier
}

#[cfg(not(target_os = "linux"))]
fn keep_small(_: bool) -> bool {
    true
}
