//! A libFuzzer target for every reader of logs; `fuzz/run` builds it.
//!
//! It includes the readers' source instead of using the library, so that they alone are compiled with coverage.

#![no_main]
#![allow(dead_code, unused_imports, reason = "it uses a small part of the modules that it includes")]
#![allow(unsafe_code, reason = "libFuzzer calls a C function with a pointer")]

#[path = "../src/capture/mod.rs"]
mod capture;
#[path = "../src/model/mod.rs"]
mod model;
#[path = "../src/policy/mod.rs"]
mod policy;
#[path = "../src/wire/mod.rs"]
mod wire;

use capture::Transcript;
use capture::links::Links;
use wire::Json;

#[unsafe(export_name = "LLVMFuzzerTestOneInput")]
unsafe extern "C" fn test_one_input(data: *const u8, length: usize) -> i32 {
    // SAFETY: libFuzzer passes that many readable bytes, at an address that is not null.
    read(unsafe { std::slice::from_raw_parts(data, length) });
    0
}

/// Reads half of the log and then resumes, as a replay does with a file that grows.
fn read(log: &[u8]) {
    let (path, mut state) = (std::path::Path::new("log-request.json"), None);
    for length in [log.len() / 2, log.len()] {
        // Some file systems wait for the disk when a file is written over.
        std::fs::remove_file(path).ok();
        std::fs::write(path, &log[..length]).unwrap();
        let transcript = Transcript::resume(path, state.as_deref(), None).unwrap();
        let mut links = Links::from_iter(transcript.news.links);
        for call in transcript.news.calls {
            assert!(Json::parse(&call.step.arguments).is_ok(), "{}", call.step.arguments);
            links.resolve(call);
        }
        state = Some(transcript.state);
    }
}
