//! Prints a kernel as WGSL.
//!
//! WGSL has no 8-bit types and seldom 16-bit ones, so a narrow value is held as its zero-extended
//! bits in a `u32`. All names are made up here: `v` for values, `x` for variables, `m` for
//! fragments, `b`, `s` and `p` for buffers, shared and private arrays, and `t` for temporaries.

mod access;
mod atomic;
mod expression;
mod float;
mod library;
mod pairs;
mod statement;
mod view;

use std::collections::BTreeSet;
use std::fmt::Write;

use rustc_hash::FxHashMap;
use wgpu::Features;

use self::view::{View, Views};
use super::context::Context;
use crate::ir::{self, Value};
use crate::{Error, Result, ScalarType};

/// What the printer needs to know of a device.
pub struct Target {
    pub name: String,
    pub features: Features,
    pub max_immediate_bytes: u32,
    pub max_bindings: usize,
    /// Whether a store to a component of a vector leaves the others alone, as in SPIR-V.
    pub component_stores: bool,
    /// Whether the driver's compiler may reorder, fuse and cancel float operations.
    pub reorders_floats: bool,
    /// Whether it takes `x * 0`, `0 / x` and `x - x` for zero, even when asked to keep NaN.
    pub folds_floats: bool,
    /// Whether its `f32` division and square root are known to be rounded correctly.
    pub rounds_correctly: bool,
    /// Whether one of the driver's sub-groups may hold several of a kernel's.
    pub wider_sub_groups: bool,
}

impl Target {
    pub fn of(context: &Context) -> Self {
        let features = context.device.features();
        let is_lavapipe = context.adapter.get_info().driver == "llvmpipe";
        Self {
            name: context.name(),
            features,
            max_immediate_bytes: context.limits.max_immediate_size,
            max_bindings: context.limits.max_storage_buffers_per_shader_stage as usize,
            component_stores: context.api == wgpu::Backend::Vulkan,
            reorders_floats: context.float_controls.is_none(),
            folds_floats: is_lavapipe,
            rounds_correctly: is_lavapipe,
            wider_sub_groups: context.info.sub_groups_are_assumed,
        }
    }

    fn unsupported(&self, kernel: &ir::Kernel, what: &str) -> Error {
        let what = format!("{what}, which kernel `{}` needs", kernel.name);
        Error::Unsupported { device: self.name.clone(), what }
    }

    fn limit(
        &self,
        kernel: &ir::Kernel,
        resource: &'static str,
        need: u64,
        limit: u64,
    ) -> Result<()> {
        if need <= limit {
            return Ok(());
        }
        let (kernel, device) = (kernel.name.clone(), self.name.clone());
        Err(Error::LimitExceeded { kernel, device, resource, need, limit })
    }
}

/// One entry of bind group 0.
#[derive(Clone, Copy)]
pub struct Binding {
    /// The kernel's buffer parameter.
    pub buffer: usize,
    pub writable: bool,
}

/// How a shader gets its scalar arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scalars {
    Immediate {
        bytes: u32,
    },
    /// In bind group 1, at a dynamic offset.
    Uniform,
}

impl Scalars {
    pub const MAX_BYTES: u32 = 4096;

    pub fn place(bytes: u32, max_immediate_bytes: u32) -> Self {
        if bytes <= max_immediate_bytes { Self::Immediate { bytes } } else { Self::Uniform }
    }

    pub fn declaration(self) -> &'static str {
        match self {
            Self::Immediate { .. } => "var<immediate> scalars: Scalars;",
            Self::Uniform => "@group(1) @binding(0) var<uniform> scalars: Scalars;",
        }
    }
}

/// A printed kernel, but for the access modes of its buffers.
pub struct Shader {
    pub bindings: Vec<Binding>,
    pub scalars: Scalars,
    /// Whether the scalars end with a word of zeros, whose value the compiler cannot know.
    pub takes_zero: bool,
    views: Vec<View>,
    directives: String,
    rest: String,
}

impl Shader {
    pub fn source(&self, bindings: &[Binding]) -> String {
        let mut source = self.directives.clone();
        for (slot, (binding, view)) in bindings.iter().zip(&self.views).enumerate() {
            let (access, cell) =
                (if binding.writable { "read_write" } else { "read" }, view.cell());
            let variable = format!("var<storage, {access}> b{slot}: array<{cell}>");
            _ = writeln!(source, "@group(0) @binding({slot}) {variable};");
        }
        source + &self.rest
    }
}

struct Printer<'a> {
    kernel: &'a ir::Kernel,
    target: &'a Target,
    views: Views,
    pairs: pairs::Pairs,
    /// The first word of each scalar argument.
    argument_words: Vec<u32>,
    body: String,
    depth: usize,
    temporaries: usize,
    // What the body has used so far.
    variables: BTreeSet<ir::Variable>,
    fragments: BTreeSet<ir::Fragment>,
    functions: BTreeSet<(&'static str, ScalarType)>,
    /// The word and the byte that a narrow value was unpacked from.
    origins: FxHashMap<Value, (String, usize)>,
}

pub fn print(kernel: &ir::Kernel, target: &Target) -> Result<Shader> {
    let views = Views::choose(kernel, target)?;
    let mut words = 0;
    let place = |ty: &ScalarType| {
        let first = words;
        words += ty.bits() / 32;
        first
    };
    let argument_words = kernel.scalars.iter().map(place).collect();
    let takes_zero = target.reorders_floats || target.folds_floats;
    let zero = if takes_zero { format!("scalars.w{words}") } else { "0u".into() };
    words += u32::from(takes_zero);
    let scalar_bytes = 4 * words;
    let most = Scalars::MAX_BYTES;
    target.limit(kernel, "bytes of scalar arguments", scalar_bytes.into(), most.into())?;
    let scalars = Scalars::place(scalar_bytes, target.max_immediate_bytes);

    let mut printer = Printer {
        kernel,
        target,
        views,
        pairs: pairs::find(kernel),
        argument_words,
        body: String::new(),
        depth: 1,
        temporaries: 0,
        variables: BTreeSet::new(),
        fragments: BTreeSet::new(),
        functions: BTreeSet::new(),
        origins: FxHashMap::default(),
    };
    printer.block(&kernel.body)?;

    let mut rest = String::new();
    if words > 0 {
        let fields: Vec<String> = (0..words).map(|word| format!("w{word}: u32")).collect();
        _ = writeln!(rest, "struct Scalars {{ {} }}\n{}", fields.join(", "), scalars.declaration());
    }
    for (index, (array, view)) in kernel.shared.iter().zip(&printer.views.shared).enumerate() {
        // WGSL cannot align a variable, and NVIDIA's driver packs them. Fragments need 16 bytes.
        let cells = array.size_bytes().next_multiple_of(16).div_ceil(view.cell_bytes());
        _ = writeln!(rest, "var<workgroup> s{index}: array<{}, {cells}>;", view.cell());
    }
    for (index, table) in kernel.tables.iter().enumerate() {
        let words: Vec<_> = table.iter().map(|word| format!("{word}u")).collect();
        _ = writeln!(rest, "var<private> table{index} = array({});", words.join(", "));
    }
    _ = writeln!(rest, "fn opaque_zero() -> u32 {{ return {zero}; }}");
    rest += &library::definitions(&printer.functions);
    rest += &printer.entry_point();

    let directives = printer.directives();
    let binding = |&(buffer, view): &(usize, View)| {
        (Binding { buffer, writable: kernel.buffers[buffer] != ir::BufferParam::Constant }, view)
    };
    let (bindings, views) = printer.views.buffers.iter().map(binding).unzip();
    Ok(Shader { bindings, scalars, takes_zero, views, directives, rest })
}

impl Printer<'_> {
    fn directives(&self) -> String {
        let extensions = [
            (Features::SHADER_F16, "f16"),
            (Features::SHADER_I16, "wgpu_int16"),
            (Features::SHADER_F64, "wgpu_f64"),
        ];
        let mut text = String::new();
        for (feature, name) in extensions {
            if self.target.features.contains(feature) {
                _ = writeln!(text, "enable {name};");
            }
        }
        if !self.fragments.is_empty() {
            // naga wants fragments under control that is uniform in the whole work-group, and files
            // that rule under derivatives. Uniform in the sub-group is enough.
            text += "enable wgpu_cooperative_matrix;\ndiagnostic(off, derivative_uniformity);\n";
        }
        text
    }

    fn entry_point(&self) -> String {
        let kernel = self.kernel;
        let sub_group = match self.target.wider_sub_groups && kernel.uses_sub_groups() {
            true => {
                ", @builtin(subgroup_size) lanes: u32, @builtin(subgroup_invocation_id) lane: u32"
            }
            false => "",
        };
        let mut text = format!(
            "\n@compute @workgroup_size({})\nfn main(@builtin(workgroup_id) group: vec3<u32>, \
             @builtin(local_invocation_index) item: u32{sub_group}) {{\n",
            kernel.group_size
        );
        for variable in &self.variables {
            let ty = held_as(kernel.variables[variable.index()]);
            _ = writeln!(text, "  var x{} = {ty}();", variable.0);
        }
        for fragment in &self.fragments {
            _ = writeln!(text, "  var m{} = {}();", fragment.0, self.fragment_type(*fragment));
        }
        for (index, array) in kernel.private.iter().enumerate() {
            _ = writeln!(text, "  var p{index}: array<{}, {}>;", held_as(array.ty), array.len);
        }
        text + &self.body + "}\n"
    }

    fn line(&mut self, text: impl std::fmt::Display) {
        _ = writeln!(self.body, "{:indent$}{text}", "", indent = 2 * self.depth);
    }

    /// Prints `head { .. }`.
    fn nested<T>(&mut self, head: &str, inside: impl FnOnce(&mut Self) -> T) -> T {
        self.line(format_args!("{head} {{"));
        self.depth += 1;
        let result = inside(self);
        self.depth -= 1;
        self.line("}");
        result
    }

    fn define(&mut self, value: Value, expression: &str) {
        self.line(format_args!("let {} = {expression};", name(value)));
    }

    /// Declares a temporary with `let` or `var`, and gives its name.
    fn temporary(&mut self, keyword: &str, expression: &str) -> String {
        let name = format!("t{}", self.temporaries);
        self.temporaries += 1;
        self.line(format_args!("{keyword} {name} = {expression};"));
        name
    }

    /// A call of one of the library's functions.
    fn call(&mut self, function: &'static str, ty: ScalarType, arguments: &str) -> String {
        self.functions.insert((function, ty));
        format!("{function}_{ty}({arguments})")
    }
}

fn name(value: Value) -> String {
    format!("v{}", value.0)
}

/// The type whose WGSL namesake holds values of `ty`.
fn held_as(ty: ScalarType) -> ScalarType {
    if ty == ScalarType::Bool || ty.size_bytes() >= 4 { ty } else { ScalarType::U32 }
}

fn bitcast(from: ScalarType, to: ScalarType, expression: &str) -> String {
    if from == to { expression.into() } else { format!("bitcast<{to}>({expression})") }
}

/// A 64-bit value from its two words. `bitcast` cannot change the number of components.
fn join(ty: ScalarType, low: &str, high: &str) -> String {
    bitcast(ScalarType::U64, ty, &format!("(u64({low}) | (u64({high}) << 32u))"))
}
