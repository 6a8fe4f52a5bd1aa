//! The evidence for an instance's name, added up over the frames.
//!
//! A reading names some objects that the frame cannot tell apart, and each gains its weight. So the side
//! that twins share leaves a lead as it is, and only the telling side changes it. A small lead is halved
//! whenever both are named again, or the odd wrong reading would add up to a decision.

parameters! {
    Parameters {
        /// The lead, in clear frames, from which another object is no look-alike any more.
        decided: f32 = 2.5,
        /// The greatest lead, which bounds how long a wrong name can last.
        max_lead: f32 = 12.0,
        /// The lead that takes a name over, once that has had a few readings.
        takeover: f32 = 1.5,
    }
}

#[derive(Clone, Copy)]
struct Candidate {
    object: u32,
    /// Its view in the last reading that named it.
    row: u32,
    evidence: f32,
}

/// Evidence is counted from that of an object that was never named.
#[derive(Clone, Default)]
pub struct Names {
    /// The instance's name comes first.
    candidates: Vec<Candidate>,
}

impl Names {
    /// Takes a reading: objects and their rows, the best first.
    pub fn read(&mut self, parameters: &Parameters, named: &[(u32, u32)], weight: f32) {
        let is_named =
            |candidate: &Candidate| named.iter().any(|&(object, _)| object == candidate.object);
        let shared =
            self.candidates.first().filter(|first| is_named(first)).map(|first| first.evidence);
        for &(object, row) in named {
            let at =
                self.candidates.iter().position(|known| known.object == object).unwrap_or_else(
                    || {
                        self.candidates.push(Candidate { object, row, evidence: 0.0 });
                        self.candidates.len() - 1
                    },
                );
            let evidence = self.candidates[at].evidence;
            let lead =
                shared.map(|first| first - evidence).filter(|lead| lead.abs() < parameters.decided);
            self.candidates[at] =
                Candidate { object, row, evidence: evidence + weight + lead.unwrap_or(0.0) / 2.0 };
        }
        let Some(first) = self.candidates.first().map(|first| first.evidence) else { return };
        let evidence = |at: &usize| self.candidates[*at].evidence;
        let best = (0..self.candidates.len())
            .rev()
            .max_by(|a, b| evidence(a).total_cmp(&evidence(b)))
            .unwrap_or(0);
        let most = evidence(&best);
        if most > first + parameters.takeover.min(first / 2.0) {
            self.candidates.swap(0, best);
        }
        let excess = (most - parameters.max_lead).max(0.0);
        self.candidates.iter_mut().for_each(|candidate| candidate.evidence -= excess);
        self.candidates.retain(|candidate| candidate.evidence > 0.0);
    }

    /// The object and its last row.
    pub fn best(&self) -> Option<(u32, u32)> {
        self.candidates.first().map(|first| (first.object, first.row))
    }

    /// The rows of the objects that are not ruled out.
    pub fn look_alikes(&self, parameters: &Parameters) -> Vec<u32> {
        let Some((first, others)) = self.candidates.split_first() else { return Vec::new() };
        let near =
            others.iter().filter(|other| first.evidence - other.evidence < parameters.decided);
        near.map(|other| other.row).collect()
    }

    pub fn is_settled(&self, parameters: &Parameters) -> bool {
        self.candidates.first().is_some_and(|first| first.evidence >= parameters.decided)
            && self.look_alikes(parameters).is_empty()
    }
}

#[cfg(test)]
fn after(readings: &[(&[u32], usize)]) -> (u32, Vec<u32>) {
    let (parameters, mut names) = (Parameters::default(), Names::default());
    for &(objects, times) in readings {
        let named = Vec::from_iter(objects.iter().map(|&object| (object, object)));
        (0..times).for_each(|_| names.read(&parameters, &named, 1.0));
    }
    (names.best().unwrap().0, names.look_alikes(&parameters))
}

#[test]
fn the_telling_side_decides_for_good() {
    assert_eq!(after(&[(&[1, 2], 5), (&[2, 1], 50)]), (1, vec![2]));
    assert_eq!(after(&[(&[1, 2], 50), (&[2], 3), (&[1, 2], 500)]), (2, vec![]));
}

#[test]
fn odd_readings_decide_nothing_and_a_wrong_name_does_not_last() {
    assert_eq!(after(&[(&[1, 2][..], 3), (&[2], 1)].repeat(100)), (1, vec![2]));
    assert_eq!(after(&[(&[1], 50), (&[2], 3), (&[1], 1)]), (1, vec![]));
    assert_eq!(after(&[(&[1], 500), (&[2], 20)]), (2, vec![]));
}
