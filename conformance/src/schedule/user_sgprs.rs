//! llc counts a kernel's user SGPRs again when it reads MIR, and leaves some out. The descriptor that it then writes
//! puts the workgroup's ids in other registers than the code reads.

use wavetank_ir::mir::{self, Properties};

const NO_PRELOAD: &str = "numKernargPreloadSGPRs: 0";

/// The arguments that llc counts, with their sizes.
const COUNTED: [(&str, u32); 7] = [
    ("privateSegmentBuffer", 4),
    ("dispatchPtr", 2),
    ("queuePtr", 2),
    ("kernargSegmentPtr", 2),
    ("dispatchID", 2),
    ("flatScratchInit", 2),
    ("implicitBufferPtr", 2),
];
const FORGOTTEN: [&str; 2] = ["privateSegmentSize", "LDSKernelId"];

/// The padding that gfx1100 needs is passed off as preloaded arguments, which that target does not have. The error
/// names a kernel that cannot be mended.
pub(super) fn mend(text: &str) -> Result<String, String> {
    let (file, mut mended) = (mir::File::read(text), text.to_owned());
    let module = file.module.clone().map_or("", |bytes| &text[bytes]);
    let kernels: Vec<_> = module.lines().filter(|line| line.contains(" amdgpu_kernel ")).collect();
    for function in file.functions.iter().rev() {
        let names = [format!("@{}(", function.name), format!("@\"{}\"(", function.name)];
        let is_kernel = kernels.iter().any(|line| names.iter().any(|name| line.contains(name)));
        let properties = function.properties().unwrap_or_default();
        let Some((counted, missing @ 1..)) = count(&properties).filter(|_| is_kernel) else { continue };
        let forgotten = FORGOTTEN.iter().filter(|name| argument(&properties, name).is_some()).count();
        let own = &text[function.span.clone()];
        if missing as usize <= forgotten || !own.contains(NO_PRELOAD) {
            return Err(function.name.to_owned());
        }
        let first = format!("argumentInfo:\n    firstKernArgPreloadReg: {{ reg: '$sgpr{counted}' }}");
        let own = own.replacen("argumentInfo:", &first, 1);
        let own = own.replacen(NO_PRELOAD, &format!("numKernargPreloadSGPRs: {missing}"), 1);
        mended.replace_range(function.span.clone(), &own);
    }
    Ok(mended)
}

fn argument<'p>(properties: &'p Properties, name: &str) -> Option<&'p String> {
    properties.get(&format!("machineFunctionInfo.argumentInfo.{name}.reg"))
}

/// How many user SGPRs llc will count, and how many more lie before the workgroup's id.
fn count(properties: &Properties) -> Option<(u32, u32)> {
    let all: u32 = argument(properties, "workGroupIDX")?.strip_prefix("$sgpr")?.parse().ok()?;
    let preloaded = argument(properties, "firstKernArgPreloadReg")
        .and_then(|_| properties.get("machineFunctionInfo.numKernargPreloadSGPRs")?.parse::<u8>().ok());
    let sizes = COUNTED.iter().filter(|(name, _)| argument(properties, name).is_some()).map(|(_, size)| size);
    let counted = sizes.sum::<u32>() + u32::from(preloaded.unwrap_or(0));
    Some((counted, all.checked_sub(counted)?))
}
