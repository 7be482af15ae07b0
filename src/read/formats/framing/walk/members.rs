//! The walk within an open object: it enters the lists, and copies the other members to the
//! object's envelope.

use super::{
    HELD_BYTES, MISPLACED, Mode, OpenList, OpenObject, QUOTED_LIST_BYTES, Stop, Text, Until,
    Verdict, Walk,
};
use crate::read::formats::extract::{Extraction, List, LogFormat};
use crate::read::formats::framing::clip::{Clipper, Ending};
use crate::read::formats::framing::search;
use crate::scan::json::Raw;

impl<F: LogFormat> Walk<F> {
    pub(super) fn step_in_object(&mut self, byte: u8, text: &mut Text<'_>) -> Result<(), Stop> {
        match byte {
            b'"' => return self.read_member(text),
            b',' => {}
            b'}' => self.close_object(None)?,
            _ => return Err(MISPLACED),
        }
        text.at += 1;
        Ok(())
    }

    fn innermost(&mut self) -> &mut OpenObject {
        self.footing.open.last_mut().expect("the walk is within an object")
    }

    fn read_member(&mut self, text: &mut Text<'_>) -> Result<(), Stop> {
        text.index.seek(text.at);
        let key = text.index.key();
        let Verdict::Whole(key) = text.verdict(key, HELD_BYTES)? else {
            return Err(MISPLACED);
        };
        text.index.peek();
        let value_start = text.index.at();
        let value = &text.index.text()[value_start..];
        let shape = self.innermost().shape;
        let list = self.list_at(shape, key, value, self.footing.open.len() - 1);
        if let Some(list) = list
            && value[0] != b'"'
        {
            let has_brackets = value[0] == b'[';
            self.begin_list(OpenList { list, has_brackets });
            if has_brackets {
                self.innermost().envelope.add_in_place_of(list, List::PASSED, &[]);
            }
            self.pass(text, value_start + usize::from(has_brackets));
            return Ok(());
        }

        let is_read = !shape.unread.iter().any(|unread| key == *unread)
            || self.facts.wanted.part_through(&key.decode()).is_some();
        let has_more = text.index.skip().and_then(|()| text.index.has_more(b'}'));
        let max_len = if list.is_some() { QUOTED_LIST_BYTES } else { HELD_BYTES };
        let Verdict::Whole(has_more) = text.verdict(has_more, max_len)? else {
            return self.begin_clipping(text, list, is_read);
        };
        let end = text.index.at() - 1;
        match list {
            Some(list) => self.read_quoted_list(list, value[..end - value_start].trim_ascii_end()),
            None if is_read => {
                let member = &text.rest()[..end - text.at];
                if !self.innermost().envelope.add(member, &[]) {
                    self.facts.extracted.skip(1, member.len() as u64);
                }
            }
            None => {}
        }
        self.pass(text, end + usize::from(has_more));
        Ok(())
    }

    fn begin_list(&mut self, open: OpenList) {
        let object = self.footing.open.last_mut().expect("the walk is within an object");
        object.is_familiar |= object.shape.markers.contains(&open.list.key);
        if !object.has_had_list {
            object.has_had_list = true;
            object.envelope.with_json(|json, cuts| {
                if let Some(heading) = Raw(json).read() {
                    let out = &mut Extraction::new(json, cuts, object.place, &mut self.facts);
                    F::extract_heading(heading, out);
                }
            });
        }
        self.enter_list(open);
    }

    /// Walks a list that was written as JSON within `string`. It counts only if all of it is whole.
    fn read_quoted_list(&mut self, list: &'static List, string: &[u8]) {
        self.begin_list(OpenList { list, has_brackets: true });
        let (depth, fact_count) = (self.footing.open.len(), self.facts.extracted.facts.len());
        let outside = (self.line, std::mem::replace(&mut self.borrowed, depth));

        let json = Raw(string).text().decode();
        let mut text = Text::new(json.as_bytes(), self.innermost().place.byte, true);
        text.at = "[".len();
        let stop = self.advance(&mut text, Until::END);
        let is_whole = matches!(stop, Stop::LeftList)
            && text.rest().trim_ascii_end() == b"]"
            && simdutf8::basic::from_utf8(string).is_ok();

        (self.line, self.borrowed) = outside;
        self.footing.mode = Mode::Regular;
        while self.footing.open.len() > depth {
            self.leave_list();
            self.footing.open.pop();
        }
        self.leave_list();
        if !is_whole {
            self.facts.extracted.facts.truncate(fact_count);
        }
        let left = if is_whole { List::PASSED } else { List::UNREADABLE };
        self.innermost().envelope.add_in_place_of(list, left, &[]);
    }

    /// `list` is what the member would have been, had its string been shorter.
    fn begin_clipping(
        &mut self,
        text: &Text<'_>,
        list: Option<&'static List>,
        is_read: bool,
    ) -> Result<(), Stop> {
        // A record that was cut short within a list runs on through the records after it.
        let is_in_list = self.footing.in_array || self.footing.open.len() > 1;
        let object = self.innermost();
        if is_in_list && search::holds_record(object.shape, &text.rest()[..HELD_BYTES]) {
            return Err(Stop::Damage { spoiled_bytes: HELD_BYTES });
        }
        if let Some(list) = list {
            object.envelope.add_in_place_of(list, List::UNREADABLE, &[]);
        }
        self.footing.mode = Mode::Clipping(Box::new(Clipper::new(is_read && list.is_none())));
        Ok(())
    }

    pub(super) fn clip_member(&mut self, text: &mut Text<'_>) -> Result<(), Stop> {
        let Mode::Clipping(mut clipper) = std::mem::take(&mut self.footing.mode) else {
            return Ok(());
        };
        let (len, ending) = clipper.take(text.rest());
        self.pass(text, text.at + len);
        text.index.restart(text.at);
        match ending {
            Ending::NotYet => {
                self.footing.mode = Mode::Clipping(clipper);
                Err(Stop::RanOut)
            }
            Ending::Damaged => Err(MISPLACED),
            Ending::Whole => {
                let is_kept = match clipper.copy() {
                    Some((member, cuts)) => self.innermost().envelope.add(member, cuts),
                    None => false,
                };
                if clipper.is_wanted && !is_kept {
                    self.facts.extracted.skip(1, clipper.taken_bytes);
                }
                Ok(())
            }
        }
    }

    /// Extracts the envelope of the innermost open object. If damage has ended the object,
    /// `damage_offset` says where.
    pub(super) fn close_object(&mut self, damage_offset: Option<u64>) -> Result<(), Stop> {
        self.leave_list();
        let Some(mut object) = self.footing.open.pop() else { return Ok(()) };
        let (place, is_familiar) = (object.place, object.is_familiar || damage_offset.is_some());
        let bytes_before_damage = damage_offset.map(|offset| offset.saturating_sub(place.byte));
        let extracted = object.envelope.with_json(|json, cuts| {
            let Some(record) = &mut Raw(json).read() else { return Ok(false) };
            if !is_familiar && !F::is_familiar(record) {
                self.check_format(json, place)?;
            }
            let mut out = Extraction::new(json, cuts, place, &mut self.facts);
            out.bytes_before_damage = bytes_before_damage;
            F::extract(record, &mut out);
            self.end_record(json, cuts);
            Ok(true)
        });
        match extracted {
            Some(Ok(true)) => {}
            Some(Err(stop)) => {
                self.footing.open.push(object);
                return Err(stop);
            }
            // The envelope itself is damaged, but the format must still hear that its lists are over.
            Some(Ok(false)) | None => {
                self.facts.extracted.skip(damage_offset.is_none().into(), object.envelope.len());
                if let Some(record) = &mut Raw(b"{}").read().filter(|_| object.has_had_list) {
                    let mut out = Extraction::new(b"{}", &[], place, &mut self.facts);
                    out.bytes_before_damage = bytes_before_damage.or(Some(0));
                    F::extract(record, &mut out);
                }
                self.end_record(List::UNREADABLE, &[]);
            }
        }
        Ok(())
    }
}
