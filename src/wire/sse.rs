//! Cutting server-sent events out of bytes, however the bytes are split.

use std::num::NonZeroUsize;

pub use sse_core::MessageEvent as Event;
use sse_core::{PayloadTooLargeError, SseDecoder, SseEvent};

#[derive(Debug)]
pub struct EventDecoder(SseDecoder);

impl Default for EventDecoder {
    fn default() -> Self {
        Self(SseDecoder::with_limit(Self::LARGEST_EVENT))
    }
}

impl EventDecoder {
    pub const LARGEST_EVENT: NonZeroUsize = NonZeroUsize::new(64 << 20).unwrap();

    /// The events that these bytes complete. Comments are dropped.
    pub fn feed<'a>(
        &'a mut self,
        mut bytes: &'a [u8],
    ) -> impl Iterator<Item = Result<Event, PayloadTooLargeError>> + 'a {
        std::iter::from_fn(move || self.0.next(&mut bytes)).filter_map(|event| match event {
            Ok(SseEvent::Message(event)) => Some(Ok(event)),
            Ok(SseEvent::Retry(_)) => None,
            Err(error) => Some(Err(error)),
        })
    }

    /// The last event, where the stream ended without a blank line.
    pub fn finish(&mut self) -> Option<Event> {
        self.feed(b"\n\n").flatten().last()
    }
}
