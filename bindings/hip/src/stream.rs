//! Streams and events. All work is complete before the next call, so they only keep what programs ask back.

use std::collections::HashMap;
use std::time::Instant;

use crate::error::{Answer, Code, Failure, require};
use crate::process::Arguments;
use crate::runtime::Runtime;

/// The null stream, `hipStreamLegacy` and `hipStreamPerThread` are 0, 1 and 2.
const LAST_BUILT_IN: u64 = 2;
const NON_BLOCKING: u32 = 1;
/// The least, then the greatest.
const PRIORITIES: [i32; 2] = [1, -1];
const DISABLE_TIMING: u32 = 2;
const EVENT_FLAGS: u32 = 0xe000_0007;

#[derive(Clone, Copy, Default)]
pub(crate) struct Stream {
    flags: u32,
    priority: i32,
}

struct Event {
    is_timed: bool,
    recorded: Option<Instant>,
}

#[derive(Default)]
pub(crate) struct Streams {
    streams: HashMap<u64, Stream>,
    events: HashMap<u64, Event>,
}

impl Streams {
    pub fn find(&self, handle: u64) -> Answer<Stream> {
        let built_in = (handle <= LAST_BUILT_IN).then(Stream::default);
        let missing = || Code::InvalidHandle.because("the stream was never created, or has been destroyed");
        built_in.or_else(|| self.streams.get(&handle).copied()).ok_or_else(missing)
    }

    fn event(&mut self, handle: u64) -> Answer<&mut Event> {
        Ok(self.events.get_mut(&handle).ok_or(Code::InvalidHandle)?)
    }

    pub fn record(&mut self, event: u64) -> Answer {
        self.event(event).map(|event| event.recorded = Some(Instant::now()))
    }

    fn time(&mut self, event: u64) -> Answer<Instant> {
        let event = self.event(event)?;
        Ok(event.recorded.filter(|_| event.is_timed).ok_or(Code::InvalidHandle)?)
    }
}

impl Runtime<'_> {
    pub fn stream_call(&mut self, name: &str, [a, b, c, ..]: Arguments) -> Answer {
        match name {
            "hipStreamCreate" | "hipExtStreamCreateWithCUMask" => self.create_stream(a, 0, 0),
            "hipStreamCreateWithFlags" => self.create_stream(a, b as u32, 0),
            "hipStreamCreateWithPriority" => self.create_stream(a, b as u32, c as i32),
            "hipStreamDestroy" => require(self.streams.streams.remove(&a).is_some(), Code::InvalidHandle),
            "hipStreamQuery" | "hipStreamSynchronize" | "hipDeviceSynchronize" | "hipCtxSynchronize" => Ok(()),
            "hipStreamGetFlags" => self.process.put(b, self.streams.find(a)?.flags),
            "hipStreamGetPriority" => self.process.put(b, self.streams.find(a)?.priority),
            "hipStreamGetId" => self.process.put(b, a),
            // The device is number 0, and no stream is ever being captured.
            "hipStreamGetDevice" | "hipStreamIsCapturing" | "hipStreamGetCaptureInfo" => self.process.put(b, 0),
            "hipDeviceGetStreamPriorityRange" => {
                self.process.offer(a, PRIORITIES[0])?;
                self.process.offer(b, PRIORITIES[1])
            }
            "hipStreamWaitEvent" => self.streams.event(b).map(drop),
            "hipEventCreate" => self.create_event(a, 0),
            "hipEventCreateWithFlags" => self.create_event(a, b as u32),
            "hipEventDestroy" => require(self.streams.events.remove(&a).is_some(), Code::InvalidHandle),
            "hipEventRecord" | "hipEventRecordWithFlags" => self.streams.record(a),
            "hipEventQuery" | "hipEventSynchronize" => self.streams.event(a).map(drop),
            "hipEventElapsedTime" => {
                let (start, stop) = (self.streams.time(b)?, self.streams.time(c)?);
                self.process.put(a, 1000.0 * ((stop - start).as_secs_f32() - (start - stop).as_secs_f32()))
            }
            _ => Err(Failure::NotProvided),
        }
    }

    fn create_stream(&mut self, result: u64, flags: u32, priority: i32) -> Answer {
        require(flags <= NON_BLOCKING, Code::InvalidValue)?;
        let handle = self.new_handle();
        self.process.put(result, handle)?;
        self.streams.streams.insert(handle, Stream { flags, priority: priority.clamp(PRIORITIES[1], PRIORITIES[0]) });
        Ok(())
    }

    fn create_event(&mut self, result: u64, flags: u32) -> Answer {
        require(flags & !EVENT_FLAGS == 0, Code::InvalidValue)?;
        let handle = self.new_handle();
        self.process.put(result, handle)?;
        self.streams.events.insert(handle, Event { is_timed: flags & DISABLE_TIMING == 0, recorded: None });
        Ok(())
    }
}
