//! The one decoder of usage. Producers spell the same few counts in many ways, and disagree on whether the
//! cache is within the input and the reasoning within the output. A stated total settles that, and failing
//! one, the spelling or the format does.

mod spellings;

use spellings::{COUNTS, Count, Meaning, Section, meaning};

use crate::scan::json::{FromJson, Index, Raw, Text};
use crate::table::prices::Usd;
use crate::table::{Region, Service, Shortfall, Terms, Usage};

/// No usage has its counts deeper than this.
const MAX_DEPTH: u8 = 4;

/// A usage as a log spells it. It can be a field of a record, or be gathered key by key.
#[derive(Clone, Copy, Default)]
pub struct StatedUsage<'a> {
    /// Of several spellings of one count, the largest holds.
    counts: [u64; COUNTS],
    cost: Usd,
    is_cost_guessed: bool,
    terms: Terms,
    are_writes_long: bool,
    /// Whether the reads from the cache are counted, even if as 0.
    tells_cache: bool,
    /// Anthropic's list of usages, some of which the counts here leave out.
    pub iterations: Raw<'a>,
}

/// Where a format has the cache's tokens, if its spelling would mislead.
#[derive(Clone, Copy, PartialEq)]
pub enum Cache {
    WithinInput,
    BesideInput,
}

impl<'a> StatedUsage<'a> {
    pub fn of(object: Raw<'a>) -> Self {
        object.read().unwrap_or_default()
    }

    /// Reads the usage of a provider's whole response. OpenAI has the service and the searches beside that.
    pub fn of_response(response: Raw<'a>) -> Self {
        let (mut stated, mut served, mut searches) = (Self::default(), Service::Standard, None);
        for (key, value) in response.members() {
            match key.spelling() {
                b"usage" => stated = Self::of(value),
                b"service_tier" => served = service(value.text()),
                b"tool_usage" => searches = value.at("web_search.num_requests").unsigned(),
                _ => {}
            }
        }
        stated.terms.service = stated.terms.service.max(served);
        stated.raise(Count::Searches, searches.unwrap_or(0));
        stated
    }

    /// Adds a key and its value. The key may lead into sections with dots, as an attribute's name does.
    pub fn add(&mut self, key: &[u8], value: Raw<'a>) {
        let (mut section, mut words) = (Section::Top, key.split(|&byte| byte == b'.').peekable());
        while let Some(found) = words.next().and_then(|word| meaning(section, word)) {
            match (found, words.peek()) {
                (_, None) => return self.take(found, value),
                (Meaning::Section(inner) | Meaning::Either(_, inner), _) => section = inner,
                (Meaning::Cost, _) => section = Section::Cost,
                _ => return,
            }
        }
    }

    /// Adds a count that a record has among its own fields.
    #[inline(always)]
    pub fn with_count(mut self, key: &str, tokens: u64) -> Self {
        if let Some(Meaning::Count(count)) = meaning(Section::Top, key.as_bytes()) {
            self.raise(count, tokens);
        }
        self
    }

    /// Adds a cost that a log states beside the usage.
    pub fn with_cost(mut self, dollars: Raw<'a>) -> Self {
        self.take(Meaning::Cost, dollars);
        self
    }

    /// Forgets a total that is not the sum of the other counts.
    pub fn without_total(mut self) -> Self {
        self.counts[Count::Total as usize] = 0;
        self
    }

    /// Returns the input, the output and the total, as they are stated.
    pub fn plain_counts(&self) -> [u64; 3] {
        let input = self.get(Count::Input).max(self.get(Count::Prompt));
        [input, self.get(Count::Output), self.get(Count::Total)]
    }

    /// Replaces the input and the output by counts that include all their parts.
    pub fn with_wholes(mut self, input_tokens: u64, output_tokens: u64) -> Self {
        let wholes = [(Count::Prompt, input_tokens), (Count::Output, output_tokens)];
        for (count, tokens) in wholes.into_iter().chain([(Count::Thoughts, 0)]) {
            self.counts[count as usize] = tokens;
        }
        self
    }

    pub fn usage(&self) -> Usage {
        let is_beside = self.get(Count::ReadBeside).max(self.get(Count::WriteBeside)) > 0
            && self.get(Count::Prompt).max(self.get(Count::Read)) == 0;
        self.usage_with(if is_beside { Cache::BesideInput } else { Cache::WithinInput })
    }

    pub fn usage_with(&self, cache: Cache) -> Usage {
        let by_lifetime = self.get(Count::ShortWrite).saturating_add(self.get(Count::LongWrite));
        let read = self.get(Count::Read).max(self.get(Count::ReadBeside));
        let written = self.get(Count::Write).max(self.get(Count::WriteBeside)).max(by_lifetime);
        let [input_tokens, output_tokens] = self.wholes(read, written, cache);
        Usage {
            input_tokens,
            cache_read_tokens: read,
            cache_write_tokens: written,
            long_write_tokens: match self.get(Count::LongWrite) {
                0 if self.are_writes_long && by_lifetime == 0 => written,
                tokens => tokens,
            },
            output_tokens,
            estimated_output_tokens: 0,
            stated_cost: if self.is_cost_guessed { Usd::default() } else { self.cost },
            searches: self.get(Count::Searches).try_into().unwrap_or(u32::MAX),
            terms: self.terms,
            shortfall: match [input_tokens, output_tokens] {
                [0, 0] => Shortfall::All,
                [0, _] => Shortfall::Input,
                // Its producer may have dropped the cache's counts only after it had worked out the cost.
                _ if self.cost != Usd::default() && !self.tells_cache && written == 0 => {
                    Shortfall::Cache
                }
                _ => Shortfall::None,
            },
        }
    }

    /// Returns all input and all output.
    fn wholes(&self, read: u64, written: u64, cache: Cache) -> [u64; 2] {
        let plus = u64::saturating_add;
        let [stated, output, total] = self.plain_counts();
        let (within, cached) = (plus(stated, self.get(Count::ToolPrompt)), plus(read, written));
        let beside = plus(within, cached);
        // The likelier reading comes first. A count that is too small to hold a part does not.
        let inputs = match (self.get(Count::Fresh), cache) {
            (fresh @ 1.., _) => [plus(fresh, cached); 2],
            // Older versions of LiteLLM count the reads within a prompt, but not the writes.
            _ if within < cached && read <= self.get(Count::Prompt) => {
                [plus(within, written), beside]
            }
            _ if within < cached => [beside; 2],
            (_, Cache::WithinInput) => [within, beside],
            (_, Cache::BesideInput) => [beside, within],
        };
        let thoughts = self.get(Count::Thoughts);
        let reasoning = thoughts.max(self.get(Count::Reasoning));
        let outputs = match plus(output, reasoning) {
            beside if output < reasoning => [beside; 2],
            beside if thoughts > 0 => [beside, output],
            beside => [output, beside],
        };

        if total == 0 || total == plus(inputs[0], outputs[0]) {
            return [inputs[0], outputs[0]];
        }
        let mut readings =
            inputs.into_iter().flat_map(|input| outputs.map(|output| [input, output]));
        if let Some(fitting) = readings.find(|&[input, output]| plus(input, output) == total) {
            return fitting;
        }
        match [inputs[0], outputs[0]] {
            [0, 0] => [0, 0],
            [0, output] => [total.saturating_sub(output), output],
            // Several producers have Gemini's thoughts only within the total.
            [input, output] if cache == Cache::WithinInput => {
                [input, output.max(total.saturating_sub(input))]
            }
            likeliest => likeliest,
        }
    }

    fn get(&self, count: Count) -> u64 {
        self.counts[count as usize]
    }

    fn raise(&mut self, count: Count, tokens: u64) {
        self.tells_cache |= matches!(count, Count::Read | Count::ReadBeside);
        self.counts[count as usize] = self.get(count).max(tokens);
    }

    fn take(&mut self, found: Meaning, value: Raw<'a>) {
        match value.0 {
            [b'{', ..] => drop(self.read_value(found, &mut Index::new(value.0), 0)),
            _ => self.take_plain(found, value),
        }
    }

    /// Reads a usage, or one value within it, in the same pass as its record. `depth` objects have been
    /// entered on the way to it.
    fn read_value(&mut self, found: Meaning, index: &mut Index<'a>, depth: u8) -> Option<()> {
        if index.peek() != b'{' {
            let mut value = Raw::default();
            value.fill(index)?;
            self.take_plain(found, value);
            return Some(());
        }
        let section = match found {
            Meaning::Section(section) | Meaning::Either(_, section) if depth < MAX_DEPTH => section,
            Meaning::Cost if depth < MAX_DEPTH => Section::Cost,
            _ => return index.skip(),
        };
        let mut is_first = true;
        while let Some(key) = index.next_key(std::mem::take(&mut is_first))? {
            match self.meaning(section, key) {
                Some(Meaning::Count(count)) => {
                    let mut tokens = 0;
                    tokens.fill(index)?;
                    self.raise(count, tokens);
                }
                Some(found) => self.read_value(found, index, depth + 1)?,
                None => index.skip()?,
            }
        }
        Some(())
    }

    /// Takes a value that is no object.
    fn take_plain(&mut self, found: Meaning, value: Raw<'a>) {
        match found {
            Meaning::Section(_) => {}
            Meaning::Count(count) | Meaning::Either(count, _) => {
                self.raise(count, value.unsigned().unwrap_or(0));
            }
            Meaning::Cost => self.cost = self.cost.max(Usd(value.scaled(9).unwrap_or(0))),
            Meaning::Service => self.terms.service = self.terms.service.max(service(value.text())),
            Meaning::CostBasis => self.is_cost_guessed = value.text() == "unknown",
            Meaning::Speed => self.terms.is_fast |= value.text() == "fast",
            Meaning::Region => match value.text().spelling() {
                b"us" | b"US" => self.terms.region = Region::Us,
                b"eu" | b"EU" => self.terms.region = Region::Eu,
                _ => {}
            },
            Meaning::Lifetime => self.are_writes_long |= is_long(value),
            Meaning::WritesByLifetime => {
                for writes in value.read::<Vec<Raw<'_>>>().unwrap_or_default() {
                    let count = if is_long(writes.at("ttl")) {
                        Count::LongWrite
                    } else {
                        Count::ShortWrite
                    };
                    self.raise(count, writes.at("inputTokens").unsigned().unwrap_or(0));
                }
            }
            Meaning::Iterations => self.iterations = value,
        }
    }

    /// LangChain tells the service only by the names of the details.
    #[inline(always)]
    fn meaning(&mut self, section: Section, key: Text<'_>) -> Option<Meaning> {
        match key.spelling() {
            b"priority" | b"input_priority" => self.terms.service = Service::Priority,
            b"flex" | b"input_flex" => self.terms.service = Service::Flex,
            key => return meaning(section, key),
        }
        None
    }
}

pub fn service(name: Text<'_>) -> Service {
    match name.spelling() {
        b"priority" | b"fast" | b"ON_DEMAND_PRIORITY" | b"PRIORITY" => Service::Priority,
        b"flex" | b"ON_DEMAND_FLEX" | b"FLEX" => Service::Flex,
        b"batch" | b"BATCH" => Service::Batch,
        b"ultrafast" => Service::Ultrafast,
        _ => Service::Standard,
    }
}

fn is_long(lifetime: Raw<'_>) -> bool {
    matches!(lifetime.text().spelling(), b"1h" | b"12h")
}

impl<'a> FromJson<'a> for StatedUsage<'a> {
    #[inline]
    fn fill(&mut self, index: &mut Index<'a>) -> Option<()> {
        self.read_value(Meaning::Section(Section::Top), index, 0)
    }
}
