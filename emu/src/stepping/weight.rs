//! Counts the bytes that snapshots hold, however they share them.

use std::cell::Cell;
use std::rc::Rc;

#[derive(Clone, Default)]
pub(super) struct Scale(Rc<Cell<usize>>);

impl Scale {
    pub fn total(&self) -> usize {
        self.0.get()
    }

    pub fn weigh(&self, bytes: usize) -> Weight {
        self.0.set(self.0.get() + bytes);
        Weight { scale: self.clone(), bytes }
    }
}

/// Counts for as long as it lives, and a clone counts again.
pub(super) struct Weight {
    scale: Scale,
    pub bytes: usize,
}

impl Clone for Weight {
    fn clone(&self) -> Self {
        self.scale.weigh(self.bytes)
    }
}

impl Drop for Weight {
    fn drop(&mut self) {
        self.scale.0.set(self.scale.total() - self.bytes);
    }
}
