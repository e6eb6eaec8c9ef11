//! Compiles many functions in one run of llc, and finds those that make it fail.

use crate::llc::LlcError;

/// Gives each part of `items` with what `compile` made of it. A part that fails has one item, unless all must fail.
pub(super) fn bisect<'i, T, R>(
    items: &'i [T],
    name: fn(&T) -> &str,
    compile: &dyn Fn(&[T]) -> Result<R, LlcError>,
) -> Vec<(&'i [T], Result<R, LlcError>)> {
    let (mut done, mut waiting) = (Vec::new(), vec![items]);
    while let Some(part) = waiting.pop() {
        if part.is_empty() {
            continue;
        }
        let result = compile(part);
        let blamed = match &result {
            Err(LlcError::Crashed(_, Some(function)) | LlcError::Fatal(_, Some(function))) => {
                part.iter().position(|item| name(item) == function)
            }
            _ => None,
        };
        // If llc fails on no function at all, the fault lies in the flags or in the rest of the file.
        let is_general = || blamed.is_none() && part.len() == items.len() && compile(&[]).is_err();
        if result.is_ok() || part.len() == 1 || is_general() {
            done.push((part, result));
        } else if let Some(index) = blamed {
            waiting.extend([&part[index + 1..], &part[index..=index], &part[..index]]);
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

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn a_function_that_llc_blames_is_tried_alone() {
        let items: Vec<_> = (0..64).map(|number| number.to_string()).collect();
        // The blame may be missing, or wrong.
        for (bad, blamed, most_runs) in
            [("0", Some("0"), 3), ("40", Some("40"), 4), ("40", None, 14), ("40", Some("7"), 18)]
        {
            let runs = Cell::new(0);
            let compile = |part: &[String]| {
                runs.update(|runs| runs + 1);
                let crash = LlcError::Crashed(String::new(), blamed.map(str::to_owned));
                if part.iter().any(|item| item == bad) { Err(crash) } else { Ok(()) }
            };
            let parts = bisect(&items, String::as_str, &compile);
            let failed: Vec<_> = parts.iter().filter(|(_, result)| result.is_err()).flat_map(|part| part.0).collect();
            assert_eq!(failed, [bad]);
            assert!(parts.iter().flat_map(|part| part.0).eq(&items) && runs.get() <= most_runs, "{}", runs.get());
        }
    }
}
