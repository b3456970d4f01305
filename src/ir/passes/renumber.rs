//! Numbers values and variables in source order, and forgets those that are no longer there.

use std::mem::take;

use crate::ir::*;

pub fn renumber(kernel: &mut Kernel) {
    let (value_types, variable_types) = (take(&mut kernel.values), take(&mut kernel.variables));
    let mut values = vec![Value(0); value_types.len()];
    let mut variables = vec![None; variable_types.len()];
    walk_mut(&mut kernel.body, &mut |statement| {
        statement.map_operands(|value| values[value.index()]);
        for result in statement.results_mut() {
            values[result.index()] = Value(kernel.values.len() as u32);
            kernel.values.push(value_types[result.index()]);
            *result = values[result.index()];
        }
        let mentioned = match statement {
            Statement::Assign(variable, _) | Statement::Let(_, Op::Read(variable)) => {
                std::slice::from_mut(variable)
            }
            Statement::Bulk(
                BulkOp::BeginMultiplies(all)
                | BulkOp::Multiply { accumulator: all, .. }
                | BulkOp::WaitMultiplies { settled: all, .. },
            ) => all,
            _ => &mut [],
        };
        for variable in mentioned {
            *variable = *variables[variable.index()].get_or_insert_with(|| {
                kernel.variables.push(variable_types[variable.index()]);
                Variable(kernel.variables.len() as u32 - 1)
            });
        }
    });
}
