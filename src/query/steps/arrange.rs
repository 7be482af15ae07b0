//! Puts the rows of one run in order, each at its depth.
//!
//! ```text
//!  prompt                       root span
//!  ├ turn                       ├ span
//!  │ ├ call                     │ ├ turn
//!  │ └ call that delegates      │ └ call
//!  │   └ a subagent's turn      └ span
//! ```

use foldhash::HashMap;

use super::step::{Beside, Step, StepKind};
use crate::query::fold::Story;
use crate::table::{Batch, NoteKind, ScopeId};

/// The texts that notes have about calls and turns, by their kind and their subject.
pub type Remarks = HashMap<(NoteKind, u64), String>;

/// The rows of a run, each list in the order of the input.
#[derive(Default)]
pub struct Parts {
    pub story: Story,
    pub turns: Vec<Node>,
    /// Those without a result are here too.
    pub calls: Vec<Node>,
    pub messages: Vec<Node>,
    pub spans: Vec<Node>,
    /// The usage that a span states for several requests, with the id of that span.
    pub totals: Vec<(u64, Beside)>,
}

/// A step, with what ties it to others. A number that is 0 stands for none.
pub struct Node {
    pub step: Step,
    pub agent: Option<Box<str>>,
    pub prompt: u32,
    /// Its key, and the id of its span or its call.
    pub key: u64,
    pub name: u64,
    /// A span's parent, a call's turn, or the turn that a message follows.
    pub above: u64,
    /// Whether it is a call whose time went to a subagent.
    pub delegates: bool,
}

/// A turn with its calls, a call that has no turn, or a prompt.
struct Block {
    nodes: Vec<Node>,
    at_ms: Option<u64>,
}

impl Node {
    pub fn new(step: Step, batch: &Batch, scope: ScopeId, prompt: u32) -> Self {
        Self { agent: batch.part(scope, "agent").map(Box::from), prompt, ..Self::of(step) }
    }

    fn of(step: Step) -> Self {
        Self { step, agent: None, prompt: 0, key: 0, name: 0, above: 0, delegates: false }
    }

    fn start_ms(&self) -> Option<u64> {
        self.step.number("started_at_ms")
    }

    fn take(&self, kind: NoteKind, remarks: &mut Remarks) -> Option<String> {
        [self.key, self.name].into_iter().find_map(|subject| remarks.remove(&(kind, subject)))
    }
}

impl Parts {
    pub fn arrange(mut self, remarks: &mut Remarks) -> Vec<Step> {
        for node in self
            .turns
            .iter_mut()
            .chain(&mut self.calls)
            .filter(|_| !remarks.is_empty())
            .collect::<Vec<_>>()
        {
            let said = [NoteKind::Words, NoteKind::Arguments, NoteKind::Result]
                .map(|kind| node.take(kind, remarks));
            if said.iter().any(Option::is_some) {
                let beside = node.step.beside();
                [beside.text, beside.arguments, beside.result] = said;
            }
        }
        let (nodes, parents) =
            if self.spans.is_empty() { dialogues(self.blocks(), remarks) } else { self.tree() };
        depth_first(nodes, &parents)
    }

    /// Returns the spans in the order of their starts, each with the position of its parent.
    fn tree(self) -> (Vec<Node>, Vec<Option<usize>>) {
        let mut nodes = self.spans;
        let positions = |nodes: &[Node]| {
            HashMap::from_iter(nodes.iter().zip(0..).map(|(node, at)| (node.name, at)))
        };
        let mut unclaimed: HashMap<u64, usize> = positions(&nodes);
        for mut row in self.calls.into_iter().chain(self.turns) {
            let Some(span) = unclaimed.remove(&row.name).map(|position| &mut nodes[position])
            else {
                nodes.push(Node { name: 0, above: 0, ..row });
                continue;
            };
            if let Some(name) = span.step.beside().name.take() {
                row.step.beside().name = Some(name);
            }
            span.step = row.step;
        }
        for (span, Beside { input_tokens, output_tokens, cost_usd, .. }) in self.totals {
            if let Some(&position) = unclaimed.get(&span) {
                let own = nodes[position].step.beside();
                (own.input_tokens, own.output_tokens, own.cost_usd) =
                    (input_tokens, output_tokens, cost_usd);
            }
        }
        nodes.sort_by_cached_key(|node| node.start_ms().unwrap_or(u64::MAX));
        let positions = positions(&nodes);
        let parents = nodes
            .iter()
            .map(|node| positions.get(&node.above).copied().filter(|_| node.above != 0))
            .collect();
        (nodes, parents)
    }

    /// Returns the blocks by prompt and by time. One without a time follows the block before it in the input.
    fn blocks(self) -> Vec<Block> {
        let of = |node: Node| Block { at_ms: node.start_ms(), nodes: vec![node] };
        let slots: HashMap<u64, usize> =
            self.turns.iter().zip(1..).map(|(turn, slot)| (turn.key, slot)).collect();
        // Each turn opens a slot, which also has what follows that turn. The first is for what follows none.
        let mut slots_blocks = vec![Vec::new()];
        slots_blocks.extend(self.turns.into_iter().map(|turn| vec![of(turn)]));
        let mut users = 0;
        for mut message in self.messages {
            let beside = message.step.beside();
            users += u32::from(beside.role.as_deref() == Some("user"));
            beside.prompt = Some(users).filter(|_| beside.role.as_deref() == Some("user"));
            slots_blocks[slots.get(&message.above).copied().unwrap_or(0)].push(of(message));
        }
        let mut latest = 0;
        for call in self.calls {
            let Some(&slot) = slots.get(&call.above) else {
                slots_blocks[latest].push(of(call));
                continue;
            };
            let block = &mut slots_blocks[slot][0];
            block.at_ms = block.at_ms.into_iter().chain(call.start_ms()).min();
            block.nodes.push(call);
            latest = slot;
        }

        let (mut blocks, mut latest_ms) =
            (Vec::from_iter(slots_blocks.into_iter().flatten()), None);
        for block in &mut blocks {
            latest_ms = block.at_ms.or(latest_ms);
            block.at_ms = latest_ms;
        }
        for prompt in self.story.finish() {
            let Some(number) = prompt.prompt else { continue };
            let step = Step { sums: Some(prompt.into()), ..Step::new(StepKind::Prompt) };
            blocks.push(Block {
                nodes: vec![Node { prompt: number, ..Node::of(step) }],
                at_ms: None,
            });
        }
        blocks.sort_by_key(|block| {
            (block.nodes[0].prompt, block.nodes[0].step.sums.is_none(), block.at_ms)
        });
        blocks
    }
}

/// Puts each turn below its prompt, and a subagent's below the call that started it. Where the log does not say
/// which call that is, it is the first that delegates, is still open and has no subagent yet.
fn dialogues(blocks: Vec<Block>, remarks: &mut Remarks) -> (Vec<Node>, Vec<Option<usize>>) {
    let speakers =
        || blocks.iter().map(|block| &block.nodes[0]).filter(|it| it.step.kind != StepKind::Prompt);
    let main = speakers()
        .find(|it| it.agent.is_none())
        .or(speakers().next())
        .and_then(|it| it.agent.clone());
    let (mut nodes, mut parents) = (Vec::<Node>::new(), Vec::new());
    let (mut prompt, mut main_turn) = (None, None);
    let (mut starters, mut unclaimed) =
        (HashMap::<Box<str>, usize>::default(), Vec::<usize>::new());
    for Block { nodes: own, at_ms } in blocks {
        let (head, position) = (&own[0], nodes.len());
        let parent = match head.agent.as_ref().filter(|_| head.agent != main) {
            _ if head.step.kind == StepKind::Prompt => {
                (prompt, main_turn) = (Some(position), None);
                None
            }
            None => {
                main_turn = Some(position);
                prompt
            }
            Some(agent) => {
                if !starters.contains_key(agent) && !unclaimed.is_empty() {
                    let is_open = |&call: &usize| {
                        nodes[call].step.extent_ms().is_none_or(|[_, end]| Some(end) >= at_ms)
                    };
                    let index = unclaimed.iter().position(is_open).unwrap_or(unclaimed.len() - 1);
                    starters.insert(agent.clone(), unclaimed.remove(index));
                }
                // A subagent that works on after the next prompt is counted with that one, and so stands below it.
                starters
                    .get(agent)
                    .copied()
                    .filter(|&call| Some(call) > prompt)
                    .or(main_turn)
                    .or(prompt)
            }
        };
        for node in own {
            match node.take(NoteKind::Delegation, remarks) {
                Some(agent) => drop(starters.insert(agent.into(), nodes.len())),
                None => unclaimed.extend(node.delegates.then_some(nodes.len())),
            }
            parents.push(if nodes.len() == position { parent } else { Some(position) });
            nodes.push(node);
        }
    }
    (nodes, parents)
}

/// Children keep their order. Spans that are each other's ancestors come last, the first of them as a root.
fn depth_first(nodes: Vec<Node>, parents: &[Option<usize>]) -> Vec<Step> {
    let mut children = vec![Vec::new(); nodes.len()];
    for (child, parent) in parents.iter().enumerate() {
        parent.iter().for_each(|&parent| children[parent].push(child));
    }
    let roots = (0..nodes.len()).filter(|&node| parents[node].is_none());
    let mut stack = Vec::from_iter(roots.chain(0..nodes.len()).rev().map(|node| (node, 0)));
    let (mut left, mut steps) =
        (Vec::from_iter(nodes.into_iter().map(|node| Some(node.step))), Vec::new());
    while let Some((node, depth)) = stack.pop() {
        if let Some(step) = left[node].take() {
            steps.push(Step { depth, ..step });
            stack.extend(children[node].iter().rev().map(|&child| (child, depth + 1)));
        }
    }
    steps
}
