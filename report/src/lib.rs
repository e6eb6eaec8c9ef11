//! Renders wavetank's findings for people and for programs.
