//! An instruction's words, and the fields in them.

/// The longest instruction is an image with thirteen addresses.
pub(crate) const MAX_WORDS: usize = 5;

/// Up to three runs of bits that make one number, the lowest part first. No run crosses a word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Field {
    runs: [(u8, u8); 3],
}

/// `width` bits from bit `low` of the instruction.
pub(crate) const fn bits(low: u8, width: u8) -> Field {
    Field { runs: [(low, width), (0, 0), (0, 0)] }
}

pub(crate) const fn bit(at: u8) -> Field {
    bits(at, 1)
}

pub(crate) fn ones(width: u32) -> u32 {
    ((1u64 << width) - 1) as u32
}

#[inline(always)]
fn word_of(bit: u8) -> usize {
    usize::from(bit / 32)
}

impl Field {
    /// Reads as zero, and holds only zero.
    pub const NONE: Self = bits(0, 0);

    /// This field, continued by more significant bits that lie elsewhere.
    pub const fn then(mut self, low: u8, width: u8) -> Self {
        self.runs[if self.runs[1].1 == 0 { 1 } else { 2 }] = (low, width);
        self
    }

    /// The same field, `by` bits further into the instruction.
    pub fn moved(self, by: u8) -> Self {
        Self { runs: self.runs.map(|(low, width)| (low + by, width)) }
    }

    /// One bit of the field's value.
    pub fn bit(self, index: u8) -> Self {
        let mut places = self.runs.into_iter().flat_map(|(low, width)| low..low + width);
        places.nth(index.into()).map_or(Self::NONE, bit)
    }

    pub fn width(self) -> u32 {
        self.runs.iter().map(|run| u32::from(run.1)).sum()
    }

    pub fn exists(self) -> bool {
        self.runs[0].1 != 0
    }

    /// Gives the word, the mask and the bits of `value` for each run.
    #[inline(always)]
    fn spread(self, value: u32, mut each: impl FnMut(usize, u32, u32)) {
        let mut rest = u64::from(value);
        let mut run = |(low, width): (u8, u8)| {
            let mask = ones(width.into());
            each(word_of(low), mask << (low % 32), (rest as u32 & mask) << (low % 32));
            rest >>= width;
        };
        run(self.runs[0]);
        if self.runs[1].1 != 0 {
            run(self.runs[1]);
            run(self.runs[2]);
        }
    }

    pub fn max(self) -> u32 {
        ones(self.width())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Words(pub [u32; MAX_WORDS]);

impl Words {
    /// Words that `bytes` does not reach are zero.
    pub fn read(bytes: &[u8]) -> Self {
        // Built in registers: a copy of as many words as there are would stall the reads that follow.
        let words = bytes.as_chunks().0;
        Self(std::array::from_fn(|index| words.get(index).map_or(0, |word| u32::from_le_bytes(*word))))
    }

    #[inline(always)]
    fn run(&self, (low, width): (u8, u8)) -> u32 {
        self.0[word_of(low)] >> (low % 32) & ones(width.into())
    }

    #[inline(always)]
    pub fn get(&self, field: Field) -> u32 {
        let [first, second, third] = field.runs;
        if second.1 == 0 {
            return self.run(first);
        }
        self.run(first) | (self.run(second) | self.run(third) << second.1) << first.1
    }

    pub fn union(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|i| self.0[i] | other.0[i]))
    }

    /// For a field of one run.
    #[inline]
    pub fn is_set(&self, field: Field) -> bool {
        self.run(field.runs[0]) != 0
    }

    /// Bits of `value` that the field cannot hold are dropped.
    pub fn set(&mut self, field: Field, value: u32) {
        field.spread(value, |word, mask, bits| self.0[word] = self.0[word] & !mask | bits);
    }
}

/// Some bits of an instruction, and their values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Pattern {
    pub mask: Words,
    pub value: Words,
}

impl Pattern {
    /// Says whether that agrees with the bits that were already decided.
    #[inline]
    pub fn set(&mut self, field: Field, value: u32) -> bool {
        let mut changed = 0;
        field.spread(value, |word, mask, bits| {
            changed |= (self.value.0[word] ^ bits) & mask & self.mask.0[word];
            self.mask.0[word] |= mask;
            self.value.0[word] = self.value.0[word] & !mask | bits;
        });
        changed == 0
    }

    /// Whether `field` can take `value` without changing a bit that is already decided.
    pub fn allows(&self, field: Field, value: u32) -> bool {
        (self.value.get(field) ^ value) & self.mask.get(field) == 0
    }

    pub fn matches(&self, words: &Words) -> bool {
        (0..MAX_WORDS).fold(0, |wrong, i| wrong | (words.0[i] ^ self.value.0[i]) & self.mask.0[i]) == 0
    }

    pub fn applied_to(&self, words: &Words) -> Words {
        Words(std::array::from_fn(|i| words.0[i] & !self.mask.0[i] | self.value.0[i]))
    }

    pub fn decided_bits(&self) -> u32 {
        self.mask.0.iter().map(|word| word.count_ones()).sum()
    }
}
