//! A trial's result, its trajectory and each of its responses may spell one model in three ways. It gets one name.

#[derive(Clone, Copy)]
pub struct TrialModel<'a>(&'a str);

impl<'a> TrialModel<'a> {
    /// The result's name holds, unless the trajectory adds a provider to it.
    pub fn new(in_result: &'a str, in_trajectory: Option<&'a str>) -> Self {
        let adds_provider =
            |name: &&str| name.split_once('/').is_some_and(|(_, bare)| bare == in_result);
        Self(in_trajectory.filter(adds_provider).unwrap_or(in_result))
    }

    /// Returns the name for a row, which keeps its `own` only if that is another model's.
    pub fn name_for(self, own: Option<&'a str>) -> &'a str {
        own.filter(|own| !self.is_respelled_as(own)).unwrap_or(self.0)
    }

    /// A response names its model without the provider, and perhaps with the date of its snapshot. A name that
    /// alone has a provider says more, since that decides its price.
    fn is_respelled_as(self, other: &str) -> bool {
        let says_more = other.contains('/') && !self.0.contains('/');
        let [other, own] = [other, self.0].map(|name| name.rsplit('/').next().unwrap_or(name));
        let is_date = |rest: &str| {
            rest.bytes().filter(u8::is_ascii_digit).count() == 8
                && rest.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-')
        };
        !says_more && other.strip_prefix(own).is_some_and(|rest| rest.is_empty() || is_date(rest))
    }
}
