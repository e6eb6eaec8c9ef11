//! Development tasks for wavetank.

fn main() {}
