//! Lets Python run its signal handlers, and show what a kernel prints, while a launch holds no GIL.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use wavetank_emu::device::{Client, Stream};

const INTERVAL: Duration = Duration::from_millis(50);

pub(crate) struct Terminal {
    is_serial: bool,
    start: Instant,
    /// How many intervals had passed when Python last had a turn.
    intervals: AtomicU32,
    printed: Mutex<Vec<(Stream, Vec<u8>)>>,
    /// Such as `KeyboardInterrupt`.
    raised: Mutex<Option<PyErr>>,
    has_raised: AtomicBool,
}

impl Terminal {
    /// Only the main thread can run signal handlers. So it runs a launch itself only if that takes no other threads,
    /// which it might be left waiting for.
    pub fn attend<T: Send>(py: Python<'_>, is_serial: bool, launch: impl FnOnce(Arc<Self>) -> T + Send) -> PyResult<T> {
        let (intervals, printed, raised, has_raised) = Default::default();
        let terminal = Arc::new(Self { is_serial, start: Instant::now(), intervals, printed, raised, has_raised });
        let result = py.detach(|| {
            if is_serial {
                return Ok(launch(terminal.clone()));
            }
            std::thread::scope(|scope| {
                let (running, ended) = mpsc::channel::<()>();
                let worker = std::thread::Builder::new().spawn_scoped(scope, || {
                    let _running = running;
                    launch(terminal.clone())
                })?;
                while ended.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    terminal.give_turn();
                }
                PyResult::Ok(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            })
        });
        terminal.flush(py)?;
        let raised = terminal.raised.lock().expect("no thread panics").take();
        raised.map_or(result, Err)
    }

    fn give_turn(&self) {
        if let Err(error) = Python::attach(|py| py.check_signals().and_then(|()| self.flush(py))) {
            self.raised.lock().expect("no thread panics").get_or_insert(error);
            self.has_raised.store(true, Relaxed);
        }
    }

    fn flush(&self, py: Python<'_>) -> PyResult<()> {
        let printed = std::mem::take(&mut *self.printed.lock().expect("no thread panics"));
        for (stream, text) in printed {
            let file = py.import("sys")?.getattr(if stream == Stream::Output { "stdout" } else { "stderr" })?;
            file.call_method1("write", (String::from_utf8_lossy(&text),))?;
        }
        Ok(())
    }
}

impl Client for Terminal {
    fn print(&self, stream: Stream, text: &[u8]) {
        let mut printed = self.printed.lock().expect("no thread panics");
        match printed.last_mut() {
            Some((last, earlier)) if *last == stream => earlier.extend(text),
            _ => printed.push((stream, text.to_vec())),
        }
    }

    fn is_interrupted(&self) -> bool {
        let intervals = self.start.elapsed().div_duration_f32(INTERVAL) as u32;
        if self.is_serial && self.intervals.swap(intervals, Relaxed) != intervals {
            self.give_turn();
        }
        self.has_raised.load(Relaxed)
    }
}
