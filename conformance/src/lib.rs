//! Judges kernels against case files, and other tools against wavetank.
