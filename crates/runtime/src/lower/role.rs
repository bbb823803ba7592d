//! The ops that are structure, not computation.

use weir_graph::Node;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Placeholder,
    Call,
    /// Calls the gradient of a function.
    Gradient,
    If,
    Case,
    While,
    /// Calls a function for each number of a range.
    For,
    /// Calls a function on each row.
    Map,
    /// Calls a function on batches of rows.
    Batch,
    Switch,
    Merge,
    Enter,
    Exit,
    NextIteration,
    LoopCond,
    /// Hands on a reference variable without reading it.
    RefIdentity,
    /// Runs even after dead nodes.
    Trigger,
    /// Hands a tensor to another part of the graph, which may run in another task.
    Send,
    Receive,
}

impl Role {
    pub fn calls_functions(self) -> bool {
        use Role::*;
        matches!(self, Call | Gradient | If | Case | While | For | Map | Batch)
    }
}

macro_rules! roles {
    ($($role:ident: $($op:literal)|+;)*) => {
        pub const BUILT_IN: &[(&str, Role)] = &[$($(($op, Role::$role),)+)*];

        impl Role {
            pub fn of(node: &Node) -> Option<Self> {
                match node.op() {
                    $($($op)|+ => Some(Self::$role),)*
                    _ => None,
                }
            }
        }
    };
}

roles! {
    Placeholder: "Placeholder" | "PlaceholderV2" | "_Arg";
    Call: "PartitionedCall" | "StatefulPartitionedCall";
    Gradient: "SymbolicGradient";
    If: "If" | "StatelessIf";
    Case: "Case" | "StatelessCase";
    While: "While" | "StatelessWhile";
    For: "For";
    Map: "MapDefun";
    Batch: "BatchFunction";
    Switch: "Switch" | "RefSwitch";
    Merge: "Merge" | "RefMerge";
    Enter: "Enter" | "RefEnter";
    Exit: "Exit" | "RefExit";
    NextIteration: "NextIteration" | "RefNextIteration";
    LoopCond: "LoopCond";
    RefIdentity: "RefIdentity";
    Trigger: "ControlTrigger";
    Send: "Send" | "_Send" | "_HostSend";
    Receive: "Recv" | "_Recv" | "_HostRecv";
}
