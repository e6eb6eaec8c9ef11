//! What a matrix instruction's name says: `v_wmma_scale16_f32_16x16x128_f8f6f4`, `v_mfma_f32_32x32x2bf16`.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Shape<'a> {
    /// The rows of A and D.
    pub m: usize,
    /// The columns of B and D.
    pub n: usize,
    /// The rows of B.
    pub k: usize,
    /// A stores two of every four columns.
    pub sparse: bool,
    /// How many products share a scale.
    pub scale_block: Option<usize>,
    /// The types of A and B.
    pub factors: [&'a str; 2],
    /// The type of C.
    pub addend: &'a str,
    /// The type of D.
    pub result: &'a str,
}

impl<'a> Shape<'a> {
    pub fn of(name: &'a str) -> Option<Self> {
        let mut words = name.strip_prefix("v_")?.split('_').peekable();
        let sparse = match words.next()? {
            "mfma" | "wmma" => false,
            "smfmac" | "swmmac" => true,
            _ => return None,
        };
        let scale_block = words.next_if(|word| word.starts_with("scale")).map(|word| word[5..].parse().unwrap_or(32));
        let (result, addend) = match words.next()? {
            "bf16f32" => ("bf16", "f32"),
            both => (both, both),
        };
        let mut sizes = words.next()?.split('x');
        let (m, n, last) = (sizes.next()?.parse().ok()?, sizes.next()?.parse().ok()?, sizes.next()?);
        // Names that end with gfx90a have no underscore before the type, and never give the number of blocks.
        let (k, joined) = last.split_at(last.find(char::is_alphabetic).unwrap_or(last.len()));
        words.next_if(|blocks| blocks.ends_with('b'));
        let a = words.next().unwrap_or(joined);
        let factors = [a, words.next().unwrap_or(a)];
        Some(Self { m, n, k: k.parse().ok()?, sparse, scale_block, factors, addend, result })
    }
}
