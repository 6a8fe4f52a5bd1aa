//! Parks's nearest-neighbour classifiers: a basis and a kd-tree for each of three channels.

use rayon::prelude::*;

use super::describe::Describer;
use super::miniature::{Label, Miniature};
use super::options::{BasisSource, Options};
use crate::base::error::{Result, damaged};
use crate::base::memory;
use crate::base::threads::Control;
use crate::store::{Reader, Writer};
use crate::thesis::descriptor::channel::Space;
use crate::thesis::descriptor::pca::Basis;
use crate::thesis::disc::Disc;
use crate::thesis::kdtree::words::{Batch, Keep, Tree};

/// About as many windows as Parks fits a basis to (section 5.5).
const BASIS_WINDOWS: usize = 500_000;

/// A miniature, after its index in the model.
pub type Numbered<'a> = (usize, &'a Miniature);

#[derive(Clone)]
pub struct Classifier {
    pub describer: Describer,
    pub tree: Tree,
}

#[derive(Clone)]
pub struct Classifiers(pub Vec<Classifier>);

impl Classifiers {
    /// With empty trees, and the basis that the options ask for, given the model's miniatures.
    pub fn untaught(
        space: Space,
        options: &Options,
        miniatures: &[Numbered],
        control: &Control,
    ) -> Result<Self> {
        let disc = Disc::new(options.window_diameter);
        let area: usize = miniatures.iter().map(|(_, miniature)| miniature.pixels.len()).sum();
        let picture = |index: usize| {
            let miniature = miniatures[index].1;
            let spacing = (area / BASIS_WINDOWS).isqrt().max(1);
            Ok((miniature.planes(), miniature.windows(&disc, spacing)))
        };
        let classifier = |channel| {
            let describer = match options.basis {
                BasisSource::Natural => Describer::natural(channel, options)?,
                BasisSource::Objects => {
                    Describer::fitted(channel, options, miniatures.len(), &picture, control)?
                }
            };
            Ok(Classifier { describer, tree: Tree::empty(options.dimensions) })
        };
        space
            .channels(options.encoding)
            .into_iter()
            .map(classifier)
            .collect::<Result<_>>()
            .map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().any(|classifier| classifier.tree.items.is_empty())
    }

    /// A copy in which `keep` has changed or dropped each label, and that has learned `added`.
    /// Also the fewest descriptors that each of those has in any channel. Advances `control` once for
    /// each view from miniature `first_new` on.
    pub fn edited(
        &self,
        options: &Options,
        keep: Keep,
        added: &[Numbered],
        first_new: usize,
        control: &Control,
    ) -> Result<(Self, Vec<u32>)> {
        let (mut edited, mut counts) = (Vec::new(), vec![u32::MAX; added.len()]);
        for (channel, Classifier { describer, tree }) in self.0.iter().enumerate() {
            let learn = |&(index, miniature): &Numbered| {
                let places = miniature.windows(&describer.disc, options.learn_spacing);
                let described = describer.describe(&miniature.planes(), &places, true, control)?;
                // Each channel reports a third of the views.
                if index >= first_new
                    && index % (3 * options.sizes.len()) == channel * options.sizes.len()
                {
                    control.advance();
                }
                let labels = described.windows.iter().map(|w| Label {
                    miniature: index,
                    place: places[w.place as usize],
                    orientation: w.orientation,
                });
                Ok(Batch {
                    items: memory::collect(labels.map(Label::pack)),
                    descriptors: described.descriptors,
                })
            };
            let batches = added.par_iter().map(learn).collect::<Result<Vec<_>>>()?;
            counts
                .iter_mut()
                .zip(&batches)
                .for_each(|(count, batch)| *count = (*count).min(batch.items.len() as u32));
            edited.push(Classifier {
                describer: describer.clone(),
                tree: tree.edited(keep, batches, control)?,
            });
        }
        Ok((Self(edited), counts))
    }

    pub fn write<'a>(&'a self, name: &str, writer: &mut Writer<'a>) {
        for (channel, Classifier { describer, tree }) in self.0.iter().enumerate() {
            writer.tensor(&format!("{name}.{channel}.basis"), &describer.basis.rows);
            tree.write(&format!("{name}.{channel}"), writer);
        }
    }

    pub fn read(
        name: &str,
        reader: &Reader,
        space: Space,
        options: &Options,
        miniatures: usize,
    ) -> Result<Self> {
        let mut classifiers = Vec::new();
        for (index, channel) in space.channels(options.encoding).into_iter().enumerate() {
            let (name, disc) = (format!("{name}.{index}"), Disc::new(options.window_diameter));
            let rows = reader.tensor::<f32>(&format!("{name}.basis"))?.to_vec();
            let basis = Basis::new(rows, channel.encoding.length(&disc), options.dimensions)
                .ok_or_else(|| damaged(&name))?;
            let tree = Tree::read(&name, reader, options.dimensions, |item| {
                Label::unpack(item).miniature < miniatures
            })?;
            classifiers.push(Classifier { describer: Describer { channel, disc, basis }, tree });
        }
        Ok(Self(classifiers))
    }
}
