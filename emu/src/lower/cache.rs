//! One thread's way to a block without taking the lock.

use std::sync::Arc;

use super::{Block, Context, Key, Program};
use crate::jit::Head;
use crate::machine::Wave;

const CACHED_BLOCKS: usize = 1 << 11;

pub(crate) struct BlockCache(Box<[Option<Box<Cached>>; CACHED_BLOCKS]>);

pub(crate) struct Cached {
    key: Key,
    pub block: Arc<Block>,
    /// For a partial EXEC and a full one.
    pub heads: [Head; 2],
}

impl Default for BlockCache {
    fn default() -> Self {
        Self(Box::new([const { None }; CACHED_BLOCKS]))
    }
}

impl BlockCache {
    /// The block that a wave runs next.
    #[inline(always)]
    pub fn block(&mut self, program: &Program<'_>, wave: &Wave) -> &Block {
        &self.entry(program, wave).block
    }

    #[inline(always)]
    pub fn entry(&mut self, program: &Program<'_>, wave: &Wave) -> &mut Cached {
        let key = program.key_of(wave);
        let slot = &mut self.0[slot_of(key)];
        if slot.as_ref().is_none_or(|cached| cached.key != key) {
            fill(slot, program, key);
        }
        slot.as_mut().expect("it has been filled")
    }

    /// As `block`, but only one that a wave has entered already.
    #[inline(always)]
    pub fn known(&self, key: Key) -> Option<&Block> {
        self.0[slot_of(key)].as_ref().filter(|cached| cached.key == key).map(|cached| &*cached.block)
    }

    #[inline(always)]
    pub fn known_mut(&mut self, key: Key) -> Option<&mut Cached> {
        self.0[slot_of(key)].as_deref_mut().filter(|cached| cached.key == key)
    }
}

#[inline(always)]
fn slot_of((address, Context { indexing, .. }): Key) -> usize {
    (address as usize / 4 + 61 * usize::from(indexing)) % CACHED_BLOCKS
}

#[cold]
fn fill(slot: &mut Option<Box<Cached>>, program: &Program<'_>, key: Key) {
    *slot = Some(Box::new(Cached { key, block: program.block(key), heads: Default::default() }));
}
