//! What a request used, and all else that its price rests on.

use serde::{Deserialize, Serialize};

use super::cost::Usd;

/// The default stands for no request at all, or for one that failed before it used anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Spilled", into = "Spilled")]
pub struct Usage {
    /// All input tokens: fresh, read from the cache, and written to it.
    pub input_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    /// The writes that are kept for longer, which costs more: an hour at Anthropic, and twelve at OpenAI.
    pub long_write_tokens: u64,
    /// All output tokens, with the reasoning.
    pub output_tokens: u64,
    /// What the size of the reply suggests, where the count above may be a [placeholder](Shortfall::Placeholder).
    pub estimated_output_tokens: u64,
    /// What the log says that it cost. Producers write 0 for a model whose price they lack, so 0 says nothing.
    pub stated_cost: Usd,
    pub searches: u32,
    pub terms: Terms,
    pub shortfall: Shortfall,
}

/// How a request was served, which sets its rates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Terms {
    pub service: Service,
    pub is_fast: bool,
    pub region: Region,
}

/// A provider's service tier.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Service {
    #[default]
    Standard,
    Batch,
    Flex,
    Priority,
    Ultrafast,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Region {
    #[default]
    Global,
    Us,
    Eu,
}

/// What the counts of a request leave out. The kinds are in the order of how much that is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shortfall {
    #[default]
    None,
    /// They leave something out, but a total of the request's run has that.
    InTotal,
    /// A transcript logged the reply before it had ended, so its output may be more.
    Placeholder,
    /// They are the sum of requests that were billed at different rates.
    Rates,
    /// They do not tell cached input from fresh.
    Cache,
    Output,
    Input,
    All,
}

/// What an archive or a snapshot stores of a usage beside its [counts](Usage::counts).
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Billing {
    #[serde(skip_serializing_if = "is_default")]
    service: Service,
    #[serde(skip_serializing_if = "is_default")]
    is_fast: bool,
    #[serde(skip_serializing_if = "is_default")]
    region: Region,
    #[serde(skip_serializing_if = "is_default")]
    searches: u32,
    #[serde(skip_serializing_if = "is_default")]
    stated_cost: Usd,
    #[serde(skip_serializing_if = "is_default")]
    shortfall: Shortfall,
    #[serde(skip_serializing_if = "is_default")]
    estimated_output_tokens: u64,
}

/// A usage in a temporary file. Most have only counts, and those of chats have not even that. Such a file has no
/// names of fields, so it cannot hold a [`Billing`], which leaves some out.
#[derive(Serialize, Deserialize)]
enum Spilled {
    Nothing,
    Unstated,
    Counts([u64; 5]),
    Whole([u64; 5], u64, Usd, u32, Terms, Shortfall),
}

impl From<Usage> for Spilled {
    #[inline]
    fn from(usage: Usage) -> Self {
        let Usage { estimated_output_tokens, stated_cost, searches, terms, shortfall, .. } = usage;
        match usage.counts() {
            _ if usage == Usage::unstated() => Self::Unstated,
            counts if usage.billing() != Billing::default() => Self::Whole(
                counts,
                estimated_output_tokens,
                stated_cost,
                searches,
                terms,
                shortfall,
            ),
            [0, 0, 0, 0, 0] => Self::Nothing,
            counts => Self::Counts(counts),
        }
    }
}

impl From<Spilled> for Usage {
    #[inline]
    fn from(spilled: Spilled) -> Self {
        let of = |counts| Self::of_parts(counts, Billing::default());
        match spilled {
            Spilled::Nothing => Self::default(),
            Spilled::Unstated => Self::unstated(),
            Spilled::Counts(counts) => of(counts),
            Spilled::Whole(
                counts,
                estimated_output_tokens,
                stated_cost,
                searches,
                terms,
                shortfall,
            ) => Self {
                estimated_output_tokens,
                stated_cost,
                searches,
                terms,
                shortfall,
                ..of(counts)
            },
        }
    }
}

impl Usage {
    /// The usage of a request that was answered, and of which the log says no more.
    pub fn unstated() -> Self {
        Self { shortfall: Shortfall::All, ..Self::default() }
    }

    /// Makes a usage from three kinds of input that do not overlap.
    pub fn of_disjoint(fresh: u64, read: u64, written: u64, output_tokens: u64) -> Self {
        Self {
            input_tokens: fresh.saturating_add(read).saturating_add(written),
            cache_read_tokens: read,
            cache_write_tokens: written,
            output_tokens,
            ..Self::default()
        }
    }

    /// Returns all input; of that, the cache's reads, its writes and its long writes; and the output.
    pub fn counts(self) -> [u64; 5] {
        [
            self.input_tokens,
            self.cache_read_tokens,
            self.cache_write_tokens,
            self.long_write_tokens,
            self.output_tokens,
        ]
    }

    pub fn billing(self) -> Billing {
        let Self { searches, stated_cost, shortfall, estimated_output_tokens, .. } = self;
        let Terms { service, is_fast, region } = self.terms;
        Billing {
            service,
            is_fast,
            region,
            searches,
            stated_cost,
            shortfall,
            estimated_output_tokens,
        }
    }

    pub fn of_parts(counts: [u64; 5], billing: Billing) -> Self {
        let [input_tokens, cache_read_tokens, cache_write_tokens, long_write_tokens, output_tokens] =
            counts;
        let Billing { service, is_fast, region, .. } = billing;
        Self {
            input_tokens,
            cache_read_tokens,
            cache_write_tokens,
            long_write_tokens,
            output_tokens,
            estimated_output_tokens: billing.estimated_output_tokens,
            stated_cost: billing.stated_cost,
            searches: billing.searches,
            terms: Terms { service, is_fast, region },
            shortfall: billing.shortfall,
        }
    }

    /// Whether it stands for no request, or for one that used nothing.
    pub fn is_nothing(self) -> bool {
        !self.has_amounts() && self.shortfall == Shortfall::None
    }

    pub fn has_tokens(self) -> bool {
        self.input_tokens > 0 || self.output_tokens > 0
    }

    /// Whether a stated total has the input that this turn's own record lacks.
    pub fn has_input_only_in_total(self) -> bool {
        self.shortfall == Shortfall::InTotal && self.input_tokens == 0
    }

    pub fn has_stated_cost(self) -> bool {
        self.stated_cost != Usd::default()
    }

    /// Whether it has anything that a cost can follow from.
    pub fn has_amounts(self) -> bool {
        self.has_tokens() || self.searches > 0 || self.has_stated_cost()
    }

    /// The input that was neither read from the cache nor written to it.
    pub fn fresh_tokens(self) -> u64 {
        self.input_tokens
            .saturating_sub(self.cache_read_tokens)
            .saturating_sub(self.cache_write_tokens)
    }

    /// Takes a usage without any amount for no request, rather than for one of which nothing is known.
    pub fn or_nothing(self) -> Self {
        if self.has_amounts() { self } else { Self::default() }
    }

    /// Marks it as leaving something out.
    pub fn lacking(self, shortfall: Shortfall) -> Self {
        Self { shortfall: self.shortfall.max(shortfall), ..self }
    }

    /// Joins what two records say of one request.
    pub fn or_fuller(self, other: Self) -> Self {
        let shortfall = match (self.is_nothing(), other.is_nothing()) {
            (true, _) => other.shortfall,
            (_, true) => self.shortfall,
            _ => self.shortfall.min(other.shortfall),
        };
        Self { shortfall, ..self.zip(other, u64::max) }
    }

    /// Combines two usages, amount by amount. The result has the terms and the shortfall of either.
    #[inline]
    pub fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        let searches = combine(self.searches.into(), other.searches.into());
        Self {
            input_tokens: combine(self.input_tokens, other.input_tokens),
            cache_read_tokens: combine(self.cache_read_tokens, other.cache_read_tokens),
            cache_write_tokens: combine(self.cache_write_tokens, other.cache_write_tokens),
            long_write_tokens: combine(self.long_write_tokens, other.long_write_tokens),
            output_tokens: combine(self.output_tokens, other.output_tokens),
            estimated_output_tokens: combine(
                self.estimated_output_tokens,
                other.estimated_output_tokens,
            ),
            stated_cost: Usd(combine(self.stated_cost.0, other.stated_cost.0)),
            searches: searches.try_into().unwrap_or(u32::MAX),
            terms: self.terms.or(other.terms),
            shortfall: self.shortfall.max(other.shortfall),
        }
    }

    /// Cuts each part of the input down to the whole, as is needed after a subtraction.
    pub fn within_input(self) -> Self {
        let cache_read_tokens = self.cache_read_tokens.min(self.input_tokens);
        let cache_write_tokens = self.cache_write_tokens.min(self.input_tokens - cache_read_tokens);
        let long_write_tokens = self.long_write_tokens.min(cache_write_tokens);
        Self { cache_read_tokens, cache_write_tokens, long_write_tokens, ..self }
    }

    /// Keeps the mark of a placeholder only where the count is less than half of the estimate. Some versions
    /// log the true count of a reply without saying that it has ended.
    pub fn with_placeholder_judged(self) -> Self {
        match self.shortfall {
            Shortfall::Placeholder if self.output_tokens < self.estimated_output_tokens / 2 => self,
            Shortfall::Placeholder => {
                Self { shortfall: Shortfall::None, estimated_output_tokens: 0, ..self }
            }
            _ => Self { estimated_output_tokens: 0, ..self },
        }
    }
}

/// Sums saturate.
impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(usages: I) -> Self {
        usages.fold(Self::default(), |sum, usage| sum.zip(usage, u64::saturating_add))
    }
}

impl Terms {
    /// Takes from `other` whatever it says beyond the usual.
    pub fn or(self, other: Self) -> Self {
        Self {
            service: self.service.max(other.service),
            is_fast: self.is_fast || other.is_fast,
            region: self.region.max(other.region),
        }
    }
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
