//! Bits that hardware ignores, and that other assemblers fill in otherwise than LLVM 22 does.
//!
//! `.set .Lunused_bits.v_nop.0, 0x100` flips those bits of word 0 in each later `v_nop`. So a disassembly can show such
//! an instruction as text and still give its bytes back. To llvm-mc the symbol is a plain temporary.

use std::collections::HashMap;

use crate::Inst;
use crate::bits::{MAX_WORDS, Words};

pub(crate) const PREFIX: &str = ".Lunused_bits.";

/// By mnemonic, as it is written.
#[derive(Default)]
pub(crate) struct UnusedBits(HashMap<String, Words>);

pub(crate) fn mnemonic(line: &str) -> &str {
    line.split_ascii_whitespace().next().unwrap_or_default()
}

/// The mnemonic and the word that a symbol's name stands for.
pub(super) fn named_by(symbol: &str) -> Option<(&str, usize)> {
    let (mnemonic, word) = symbol.strip_prefix(PREFIX)?.rsplit_once('.')?;
    Some((mnemonic, word.parse().ok().filter(|&word| word < MAX_WORDS)?))
}

impl UnusedBits {
    /// Says whether that is a change.
    pub fn set(&mut self, mnemonic: &str, word: usize, mask: u32) -> bool {
        let changes = self.of(mnemonic).0[word] != mask;
        if changes {
            self.0.entry(mnemonic.to_owned()).or_default().0[word] = mask;
        }
        changes
    }

    pub fn of(&self, mnemonic: &str) -> Words {
        self.0.get(mnemonic).copied().unwrap_or_default()
    }
}

/// The instruction with bits flipped, unless that makes it another one.
pub(crate) fn flipped(inst: &Inst, masks: &Words) -> Option<Inst> {
    let flips = masks.0.iter().flat_map(|mask| mask.to_le_bytes());
    let bytes: Vec<_> = inst.bytes().zip(flips).map(|(byte, flip)| byte ^ flip).collect();
    let before = Inst::decode(inst.target(), &inst.bytes().collect::<Vec<_>>()).ok()?;
    let after = Inst::decode(inst.target(), &bytes).ok()?;
    (after.size() == inst.size() && after.to_string() == before.to_string()).then_some(after)
}
