//! Questions about all runs at once. A marker says where to look, and the head says what is true.

use leeway_core::ledger::Timestamp;

use super::Objects;
use super::head::Card;
use super::key::{Folder, Ledger, NoticeMarker, Place, take_number};
use super::ledgers::{Edit, Ledgers, Start};
use crate::log::Durability;
use crate::threads::lock;
use crate::{Changes, Index, Listing, Notice, RunInfo, StoreError, row};

/// For more runs than this, listing all heads is cheaper than reading those that are known again.
const LARGEST_PLAIN_PAGE: u32 = 200;

/// A run that may belong in a listing, with the version that its marker names if it is unsettled.
type Lead = (Place, Option<u64>);

impl Index for Objects {
    fn runs(&self, listing: &Listing) -> Result<Vec<RunInfo>, StoreError> {
        let ledgers = self.ledgers()?;
        let after = match listing.after.as_ref().map(|id| ledgers.card(&Ledger::of(id))) {
            Some(card) => match card? {
                Some(card) => Some(card.place()),
                None => return Ok(Vec::new()),
            },
            None => None,
        };
        let is_a_search = !listing.search.trim().is_empty();
        let markers = |folder| {
            // The markers of that run itself have only more after its place.
            let start = after.as_ref().map_or_else(String::new, |place| format!("{place}-g"));
            let page = if is_a_search { usize::MAX } else { listing.limit as usize };
            let names = ledgers.client.list(folder, start, page);
            names.filter_map(|listed| listed.map(|it| lead(&it.name)).transpose())
        };
        let afresh = |leads: &[Lead]| ledgers.client.each(leads, |lead| ledgers.card_of(lead));
        if listing.unsettled {
            return ledgers.follow(markers(Folder::Unsettled), listing, afresh);
        }
        if listing.alarmed {
            let mut alarmed = ledgers.alarmed()?;
            alarmed.retain(|place| Some(order(place)) > after.as_ref().map(order));
            return ledgers.follow(alarmed.into_iter().map(|it| Ok((it, None))), listing, afresh);
        }
        if !is_a_search && listing.limit <= LARGEST_PLAIN_PAGE {
            return ledgers.follow(markers(Folder::Created), listing, afresh);
        }
        let mut catalogue = lock(&ledgers.catalogue);
        // A later page goes on with the heads that the first one listed.
        if after.is_none() {
            catalogue.refresh(&ledgers)?;
        }
        ledgers.follow(markers(Folder::Created), listing, |leads| {
            let wanted = Vec::from_iter(leads.iter().map(|(place, _)| &place.ledger));
            let cards = catalogue.cards_of(&ledgers, &wanted)?;
            Ok(cards.into_iter().zip(leads).map(|(card, (place, _))| own(card, place)).collect())
        })
    }

    fn alarms(&self, since: Timestamp, limit: u32) -> Result<Vec<Notice>, StoreError> {
        let ledgers = self.ledgers()?;
        let alarms = ledgers.notice_markers(since).filter_map(|marker| match marker {
            Ok(marker) if marker.notice.is_alarm => ledgers.notice(&marker).transpose(),
            other => other.err().map(Err),
        });
        alarms.take(limit as usize).collect()
    }

    fn forget(&self, before: Timestamp, limit: u32) -> Result<u64, StoreError> {
        self.ledgers()?.forget(before, limit)
    }

    fn changes(&self, cursor: Option<&str>) -> Result<Changes, StoreError> {
        let ledgers = self.ledgers()?;
        let mut catalogue = lock(&ledgers.catalogue);
        catalogue.refresh(&ledgers)?;
        let changed = match cursor.and_then(|it| catalogue.round_of(it)) {
            Some(since) => Some(ledgers.infos(catalogue.cards(&ledgers, "", since)?.iter())?),
            None => None,
        };
        Ok(Changes::new(changed, catalogue.cursor()))
    }

    fn shared(&self, prefix: &str) -> Result<Vec<RunInfo>, StoreError> {
        let ledgers = self.ledgers()?;
        let mut catalogue = lock(&ledgers.catalogue);
        catalogue.refresh(&ledgers)?;
        let family = Ledger::shared_family(prefix);
        let cards = catalogue.cards(&ledgers, &family, 0)?;
        ledgers.infos(cards.iter().filter(|card| card.id.as_str().starts_with(prefix)))
    }
}

impl Ledgers {
    /// The first of the `leads` that belong in the listing. It reads no head past the last of them.
    fn follow(
        &self,
        mut leads: impl Iterator<Item = Result<Lead, StoreError>>,
        listing: &Listing,
        mut read: impl FnMut(&[Lead]) -> Result<Vec<Option<Card>>, StoreError>,
    ) -> Result<Vec<RunInfo>, StoreError> {
        let admits = listing.admission();
        let mut runs = Vec::new();
        loop {
            let missing = listing.limit as usize - runs.len();
            let next = leads.by_ref().take(missing).collect::<Result<Vec<_>, _>>()?;
            if next.is_empty() {
                return Ok(runs);
            }
            let found = self.infos(read(&next)?.iter().flatten())?;
            runs.extend(found.into_iter().filter(|run| admits(&run.id, &run.summary)));
        }
    }

    /// The card that a marker points to, unless that of an unsettled run is no longer its own.
    fn card_of(&self, (place, marked): &Lead) -> Result<Option<Card>, StoreError> {
        let found = own(self.card(&place.ledger)?, place);
        let (Some(card), Some(version)) = (&found, *marked) else { return Ok(found) };
        if card.marker != Some(version) {
            // Until the head has moved on, the marker's writer may yet come.
            if card.version > version {
                self.client.discard(place.unsettled(version));
            }
            return Ok(None);
        }
        if !card.is_unsettled && !card.has_a_running_lease(self.client.now()) {
            // Its worker died between two calls. A reader with no right to write leaves it at that.
            let _ = self.change(&card.id, Start::Afresh, Durability::Lazy, |draft| {
                let head = draft.head.as_mut().filter(|head| !head.card.is_unsettled);
                head.and_then(|it| it.card.marker.take())
                    .map_or(Edit::Leave(()), |_| Edit::Store(()))
            });
        }
        Ok(found)
    }

    /// Each run that has the marker of an alarm, in the order of a listing.
    fn alarmed(&self) -> Result<Vec<Place>, StoreError> {
        let markers = self.notice_markers(Timestamp(0)).collect::<Result<Vec<_>, _>>()?;
        let alarms = markers.into_iter().filter(|marker| marker.notice.is_alarm);
        let mut places = Vec::from_iter(alarms.map(|marker| marker.generation.place));
        places.sort_by_cached_key(order);
        places.dedup();
        Ok(places)
    }

    /// The markers of the notices from `since` on, the latest first.
    pub(super) fn notice_markers(
        &self,
        since: Timestamp,
    ) -> impl Iterator<Item = Result<NoticeMarker, StoreError>> {
        let names = self.client.list(Folder::Notices, String::new(), usize::MAX);
        let markers = names.filter_map(|it| it.map(|it| NoticeMarker::parse(&it.name)).transpose());
        markers
            .take_while(move |it| it.as_ref().map_or(true, |it| it.notice.at >= row::time(since)))
    }

    fn infos<'a>(&self, cards: impl Iterator<Item = &'a Card>) -> Result<Vec<RunInfo>, StoreError> {
        cards.map(|card| self.info(card)).collect()
    }
}

/// A marker may be left over from a creation that lost its race, and then has no card of its own.
fn own(card: Option<Card>, place: &Place) -> Option<Card> {
    card.filter(|card| card.number == place.number)
}

fn lead(name: &str) -> Option<Lead> {
    let (place, rest) = Place::parse(name)?;
    Some((place, take_number(rest).map(|(version, _)| version)))
}

/// What sorts runs as their markers are sorted.
fn order(place: &Place) -> (u64, Ledger) {
    (!place.number, place.ledger.clone())
}
