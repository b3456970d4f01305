//! The IR as text, for people.

use std::fmt::{self, Display, Formatter};

use super::*;

fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// The name of a variant, as `LocalId` gives `local_id`.
fn name(variant: impl fmt::Debug) -> String {
    let mut name = String::new();
    for letter in format!("{variant:?}").chars().take_while(|letter| letter.is_alphanumeric()) {
        name.extend((letter.is_uppercase() && !name.is_empty()).then_some('_'));
        name.push(letter.to_ascii_lowercase());
    }
    name
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

impl Display for Variable {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "x{}", self.0)
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (Memory::Buffer(number) | Memory::Shared(number) | Memory::Private(number)) =
            self.memory;
        write!(f, "{}{number}[{}]", name(self.memory), self.index)
    }
}

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { group_size, sub_group_size, .. } = self;
        writeln!(
            f,
            "kernel {}, in groups of {group_size} and sub-groups of {sub_group_size}",
            self.name
        )?;
        writeln!(f, "  buffers: {}", list(self.buffers.iter().map(name)))?;
        writeln!(f, "  arguments: {}", list(&self.scalars))?;
        for (space, arrays) in [("shared", &self.shared), ("private", &self.private)] {
            for (number, Array { ty, len, .. }) in arrays.iter().enumerate() {
                writeln!(f, "  {space}{number}: [{ty}; {len}]")?;
            }
        }
        for (number, table) in self.tables.iter().enumerate() {
            writeln!(f, "  table{number}: {table:?}")?;
        }
        self.print_block(f, &self.body, 1)
    }
}

impl Kernel {
    fn print_block(&self, f: &mut Formatter<'_>, block: &[Statement], depth: usize) -> fmt::Result {
        let indent = "  ".repeat(depth);
        for statement in block {
            let results =
                list(statement.results().iter().map(|&it| format!("{it}: {}", self.type_of(it))));
            let equals = if results.is_empty() { "" } else { " = " };
            writeln!(f, "{indent}{results}{equals}{}", self.describe(statement).trim_end())?;
            for (position, inner) in
                statement.blocks().enumerate().filter(|(_, inner)| !inner.is_empty())
            {
                if position > 0 {
                    writeln!(f, "{indent}else")?;
                }
                self.print_block(f, inner, depth + 1)?;
            }
        }
        Ok(())
    }

    fn describe(&self, statement: &Statement) -> String {
        let only_if =
            |guard: &Option<Value>| guard.map(|it| format!(" if {it}")).unwrap_or_default();
        let operands = list(statement.operands());
        match statement {
            Statement::Let(value, op) => match *op {
                Op::Literal(bits) => match self.type_of(*value) {
                    ScalarType::F32 => format!("{:?}", f32::from_bits(bits as u32)),
                    ScalarType::F64 => format!("{:?}", f64::from_bits(bits)),
                    _ => bits.to_string(),
                },
                Op::Argument(number) => format!("argument {number}"),
                Op::GroupId(axis) => format!("group_id {axis}"),
                Op::Read(variable) => variable.to_string(),
                Op::Lookup(table, index) => format!("table{table}[{index}]"),
                Op::Unary(op, _) => format!("{} {operands}", name(op)),
                Op::Binary(op, ..) => format!("{} {operands}", name(op)),
                Op::Compare(op, ..) => format!("{} {operands}", name(op)),
                Op::Wraps(op, ..) => format!("{}_wraps {operands}", name(op)),
                _ => format!("{} {operands}", name(op)),
            },
            Statement::Assign(variable, value) => format!("{variable} = {value}"),
            Statement::Load { from, guard, .. } => format!("{from}{}", only_if(guard)),
            Statement::Store { values, to, guard } => {
                format!("{to} = {}{}", list(values), only_if(guard))
            }
            Statement::Atomic { op, at, operand, .. } => {
                format!("atomic_{} {at}, {operand}", name(op))
            }
            Statement::If { condition, .. } => format!("if {condition}"),
            Statement::Loop(_) => "loop".into(),
            Statement::Barrier { global: true, .. } => "global_barrier".into(),
            Statement::Matrix(op) => {
                format!("fragment_{} {}", name(op), list(statement.addresses()))
            }
            Statement::Bulk(op) => format!("bulk_{} {operands}", name(op)),
            Statement::Recorded(recorded) => match recorded {
                Recorded::For(Counted { start, end, inclusive, .. }) => {
                    format!("for {start}..{}{end}", if *inclusive { "=" } else { "" })
                }
                Recorded::Labelled(label, _) => format!("label {}", label.0),
                Recorded::Leave(label) => format!("leave {}", label.0),
                Recorded::Check { condition, fault } => {
                    format!("check {condition}, fault {}", fault.number)
                }
                Recorded::Panic(fault) => format!("panic, fault {}", fault.number),
                Recorded::Together { .. } => format!("together {operands}"),
            },
            other => format!("{} {operands}", name(other)),
        }
    }
}
