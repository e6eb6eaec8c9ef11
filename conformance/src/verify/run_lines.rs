//! Takes targets and flags from the RUN lines of one of LLVM's tests.

use wavetank_isa::{Generation, Target};

/// One run of llc on the file itself.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunLine {
    pub target: Target,
    pub flags: Vec<String>,
    /// From `-run-pass`.
    pub pass: Option<String>,
}

/// Each distinct RUN line with its number, or why it cannot be followed. Nothing in it is ever run as a command.
pub fn run_lines(text: &str) -> Vec<(usize, Result<RunLine, String>)> {
    let (mut found, mut open) = (Vec::<(usize, Result<RunLine, String>)>::new(), None::<(usize, String)>);
    for (line, number) in text.lines().zip(1..) {
        let Some(rest) = line.trim_start_matches(['\u{feff}', ';', '#', ' ', '\t']).strip_prefix("RUN:") else { continue };
        let (number, command) = open.take().map_or((number, rest.to_owned()), |(number, start)| (number, start + rest));
        match command.trim_end().strip_suffix('\\') {
            Some(start) => open = Some((number, start.to_owned())),
            None => {
                let run = read(&command);
                if run.is_err() || found.iter().all(|(_, other)| *other != run) {
                    found.push((number, run));
                }
            }
        }
    }
    found
}

fn read(command: &str) -> Result<RunLine, String> {
    /// Flags that say what llc writes. They may take the next word.
    const OUTPUT: [&str; 8] = ["o", "filetype", "x", "show-mc-encoding", "asm-verbose", "simplify-mir", "pass-remarks-output", "stats"];
    /// Flags that would make llc load or write another file, or give no code.
    const FORBIDDEN: [&str; 10] =
        ["stop-after", "stop-before", "start-after", "start-before", "passes", "enable-new-pm", "debug", "debug-only", "load", "load-pass-plugin"];
    let words = shlex::split(command.split('|').next().unwrap_or(command)).ok_or("it ends inside a quotation")?;
    let mut words = words.into_iter().peekable();
    if words.next().as_deref() != Some("llc") {
        return Err("it does not start with llc".to_owned());
    }
    let (mut flags, mut processor, mut pass) = (Vec::new(), None, None::<String>);
    while let Some(word) = words.next() {
        let Some(flag) = word.strip_prefix('-').filter(|flag| !flag.is_empty()) else { continue };
        let (name, attached) = flag.trim_start_matches('-').split_once('=').map_or((flag.trim_start_matches('-'), None), |(name, value)| (name, Some(value)));
        let is_value = |next: &String| !next.starts_with(['-', '<', '>', '%']) && !next.contains('>');
        let value = attached.map(str::to_owned).or_else(|| words.next_if(is_value));
        match name {
            "mcpu" => processor = value,
            "run-pass" => pass = pass.into_iter().chain(value).reduce(|first, second| format!("{first},{second}")),
            _ if OUTPUT.contains(&name) || name.starts_with("print") || name.starts_with("pass-remarks") => {}
            _ if FORBIDDEN.contains(&name) || name.ends_with("-file") || name.ends_with("-output") || word.contains('%') => {
                return Err(format!("it has the flag -{name}"));
            }
            _ => flags.push(value.map_or(format!("-{name}"), |value| format!("-{name}={value}"))),
        }
    }
    if flags.iter().any(|flag| flag.contains("=r600")) {
        return Err("it is for R600".to_owned());
    }
    // Without a processor, llc takes a generic one that is as old as the first.
    let processor = processor.or(pass.as_ref().map(|_| "gfx600".to_owned())).ok_or("it names no processor")?;
    let target: Target = processor.parse().map_err(|error| format!("{error}"))?;
    if pass.is_none() && target.generation() < Generation::Gfx9 {
        return Err(format!("running code for {processor} is not modelled"));
    }
    Ok(RunLine { target, flags, pass })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_gives_its_target_and_flags() {
        let text = "; RUN: llc -mtriple amdgcn--amdpal -mcpu=gfx1100 -global-isel \\\r\n; RUN:   -o - < %s 2>&1 | FileCheck %s\r\n\
            ; RUN: not llc -mcpu=gfx900 %s\n# RUN: llc -mcpu=fiji -O0 -run-pass=legalizer %s -o -\n; RUN: llc -mcpu=fiji < %s\n\
            ; RUN: llc -mcpu=gfx900 -load=evil.so < %s\n";
        let run = |target: &str, flags: &[&str], pass: Option<&str>| {
            Ok(RunLine { target: target.parse().unwrap(), flags: flags.iter().map(|flag| flag.to_string()).collect(), pass: pass.map(str::to_owned) })
        };
        let expected = [
            (1, run("gfx1100", &["-mtriple=amdgcn--amdpal", "-global-isel"], None)),
            (3, Err("it does not start with llc".to_owned())),
            (4, run("fiji", &["-O0"], Some("legalizer"))),
            (5, Err("running code for fiji is not modelled".to_owned())),
            (6, Err("it has the flag -load".to_owned())),
        ];
        assert_eq!(run_lines(text), expected);
    }
}
