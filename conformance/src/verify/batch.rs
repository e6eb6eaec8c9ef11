//! Compiles many functions in one run of llc, and finds those that make it fail.

use crate::llc::LlcError;

/// Gives each part of `items` with what `compile` made of it. A part that fails has one item, unless all must fail.
pub(super) fn bisect<'i, T, R>(
    items: &'i [T],
    compile: &dyn Fn(&[T]) -> Result<R, LlcError>,
) -> Vec<(&'i [T], Result<R, LlcError>)> {
    let (mut done, mut waiting) = (Vec::new(), vec![items]);
    while let Some(part) = waiting.pop().filter(|part| !part.is_empty()) {
        let result = compile(part);
        // If llc fails on no function at all, the fault lies in the flags or in the rest of the file.
        let is_final = result.is_ok() || part.len() == 1 || part.len() == items.len() && compile(&[]).is_err();
        if is_final {
            done.push((part, result));
        } else if matches!(result, Err(LlcError::Hung(_))) {
            // Each halving would cost the whole time limit.
            waiting.extend(part.chunks(1).rev());
        } else {
            let (first, second) = part.split_at(part.len() / 2);
            waiting.extend([second, first]);
        }
    }
    done
}

/// Why GlobalISel gave up on a function, from the remarks that [`GIVE_UP_QUIETLY`] asks for.
pub(super) fn gave_up(messages: &str, function: &str) -> Option<String> {
    let remark = messages.lines().find_map(|line| line.strip_suffix(&format!(" (in function: {function})")));
    let fell_back = messages.lines().any(|line| line.ends_with(&format!("used fallback path for {function}")));
    remark
        .map(|line| line.rsplit_once(":0:0: ").map_or(line, |(_, why)| why).to_owned())
        .or(fell_back.then(|| "GlobalISel falls back".to_owned()))
}

pub(super) const GIVE_UP_QUIETLY: [&str; 2] = ["-global-isel-abort=2", "-pass-remarks-missed=gisel.*"];
