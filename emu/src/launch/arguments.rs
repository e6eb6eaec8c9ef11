//! Fits the caller's values to a kernel's explicit arguments.

use wavetank_isa::object::{Argument, Kernel};

use super::error::{LaunchError, require};
use super::{Launch, Slot, Value};

/// Far above the 4 KiB that HIP allows.
const MAX_BYTES: u64 = 1 << 20;

/// Where each value goes among the kernel's arguments.
pub(super) struct Arguments<'a> {
    /// Each with its offset. Where two overlap, the later one wins.
    pub values: Vec<(u32, &'a Value)>,
    /// Of the arguments that are given in order.
    offsets: Vec<u32>,
    /// Where the explicit arguments end, if the metadata does not describe them.
    pub packed_end: Option<u32>,
    /// Of the whole segment, hidden arguments included.
    pub size: u32,
}

impl<'a> Arguments<'a> {
    pub fn of(launch: &'a Launch<'_>) -> Result<Self, LaunchError> {
        let kernel = launch.kernel;
        let declared = declared_size(kernel)?;
        let limit = declared.map_or(MAX_BYTES, u64::from);
        let (offsets, packed_end) = match described(kernel) {
            Some(described) => (matched(launch, described).map_err(|error| with_signature(error, kernel))?, None),
            None => packed(launch, limit).map(|(offsets, end)| (offsets, Some(end)))?,
        };
        let placed = placed(launch, limit).map_err(|error| with_signature(error, kernel))?;
        let values: Vec<_> = offsets.iter().copied().zip(&launch.arguments).chain(placed).collect();
        let used = values.iter().map(|(offset, value)| offset + value.size() as u32).max().unwrap_or(0);
        Ok(Self { values, offsets, packed_end, size: declared.unwrap_or(used) })
    }

    /// The value at the start of the explicit argument that has this index or name.
    pub fn find(&self, kernel: &Kernel, key: &str) -> Option<&'a Value> {
        let offset = match key.parse() {
            Ok(index) => explicit(kernel).nth(index).map(|a| a.offset).or(self.offsets.get(index).copied())?,
            Err(_) => explicit(kernel).find(|argument| argument.name.as_deref() == Some(key))?.offset,
        };
        self.values.iter().rfind(|(at, _)| *at == offset).map(|(_, value)| *value)
    }
}

/// None if there is no metadata, or if it gives a size and no list, as hand-written metadata may.
pub(super) fn described(kernel: &Kernel) -> Option<&[Argument]> {
    let metadata = kernel.metadata.as_ref()?;
    let takes_nothing = metadata.kernarg_size == 0 && kernel.descriptor.kernarg_size() == 0;
    (takes_nothing || !metadata.arguments.is_empty()).then_some(&metadata.arguments)
}

fn explicit(kernel: &Kernel) -> impl Iterator<Item = &Argument> {
    described(kernel).unwrap_or_default().iter().filter(|argument| !argument.is_hidden())
}

fn end(argument: &Argument) -> u64 {
    u64::from(argument.offset) + u64::from(argument.size)
}

fn declared_size(kernel: &Kernel) -> Result<Option<u32>, LaunchError> {
    let ends = described(kernel).unwrap_or_default().iter().map(end);
    let by_metadata = kernel.metadata.as_ref().map_or(0, |metadata| metadata.kernarg_size);
    let size = ends.fold(kernel.descriptor.kernarg_size().max(by_metadata).into(), u64::max);
    require(size <= MAX_BYTES, || {
        format!("kernel `{}` declares {size} bytes of arguments; the limit is {MAX_BYTES}", kernel.name)
    })?;
    Ok((size != 0 || kernel.metadata.is_some()).then_some(size as u32))
}

fn matched(launch: &Launch<'_>, described: &[Argument]) -> Result<Vec<u32>, LaunchError> {
    let wanted: Vec<_> = described.iter().filter(|argument| !argument.is_hidden()).collect();
    let (count, given) = (wanted.len(), launch.arguments.len());
    require(given == count || (given < count && !launch.placed.is_empty()), || {
        let plural = if count == 1 { "" } else { "s" };
        format!("kernel `{}` takes {count} argument{plural}, and was given {given}", launch.kernel.name)
    })?;
    for (index, (argument, value)) in wanted.iter().zip(&launch.arguments).enumerate() {
        check_fit(&format!("argument {index}"), argument, value)?;
    }
    Ok(wanted.iter().map(|argument| argument.offset).collect())
}

fn check_fit(what: &str, argument: &Argument, value: &Value) -> Result<(), LaunchError> {
    require(value.size() == argument.size as usize, || {
        format!("{what} has {} bytes, and was given {}", argument.size, value.describe())
    })
}

fn packed(launch: &Launch<'_>, limit: u64) -> Result<(Vec<u32>, u32), LaunchError> {
    let (mut offsets, mut end) = (Vec::new(), 0u64);
    for (index, value) in launch.arguments.iter().enumerate() {
        let offset = end.next_multiple_of(1 << value.size().trailing_zeros().min(3));
        end = offset + value.size() as u64;
        require(end <= limit, || {
            format!("argument {index} ends at byte {end}, but kernel `{}` has {limit}", launch.kernel.name)
        })?;
        offsets.push(offset as u32);
    }
    Ok((offsets, end as u32))
}

fn placed<'a>(launch: &'a Launch<'_>, limit: u64) -> Result<Vec<(u32, &'a Value)>, LaunchError> {
    let mut placed = Vec::new();
    for (slot, value) in &launch.placed {
        let offset = match slot {
            Slot::Offset(offset) => check_offset(launch.kernel, *offset, value, limit)?,
            Slot::Name(name) => offset_of(launch.kernel, name, value)?,
        };
        placed.push((offset, value));
    }
    placed.sort_by_key(|&(offset, _)| offset);
    for pair in placed.windows(2) {
        let [(first, value), (second, _)] = [pair[0], pair[1]];
        require(first + value.size() as u32 <= second, || {
            format!("the values set at offsets {first} and {second} overlap")
        })?;
    }
    Ok(placed)
}

fn check_offset(kernel: &Kernel, offset: u32, value: &Value, limit: u64) -> Result<u32, LaunchError> {
    let (start, stop) = (u64::from(offset), u64::from(offset) + value.size() as u64);
    let what = || format!("{} at offset {offset}", value.describe());
    require(stop <= limit, || format!("{} would end past the {limit} bytes of arguments", what()))?;
    let mut hidden = described(kernel).unwrap_or_default().iter().filter(|argument| argument.is_hidden());
    match hidden.find(|argument| u64::from(argument.offset) < stop && start < end(argument)) {
        Some(argument) => Err(LaunchError::new(format!("{} would overwrite {}", what(), argument.value_kind))
            .note("to replace a hidden argument, set it by that name")),
        None => Ok(offset),
    }
}

fn offset_of(kernel: &Kernel, name: &str, value: &Value) -> Result<u32, LaunchError> {
    let named = |argument: &&Argument| {
        argument.name.as_deref() == Some(name) || (argument.is_hidden() && argument.value_kind == name)
    };
    let mut found = described(kernel).unwrap_or_default().iter().filter(named);
    match (found.next(), found.next()) {
        (Some(argument), None) => check_fit(&format!("argument `{name}`"), argument, value).map(|()| argument.offset),
        (None, _) => Err(LaunchError::new(format!("kernel `{}` has no argument named `{name}`", kernel.name))),
        _ => Err(LaunchError::new(format!("several arguments are named `{name}`; give an offset"))),
    }
}

fn with_signature(error: LaunchError, kernel: &Kernel) -> LaunchError {
    error.list(explicit(kernel).enumerate().map(|(index, argument)| {
        let name = argument.name.as_ref().map(|name| format!(" `{name}`")).unwrap_or_default();
        let kind = argument.type_name.as_ref().unwrap_or(&argument.value_kind);
        format!("argument {index}{name}: {kind}, {} bytes at offset {}", argument.size, argument.offset)
    }))
}
