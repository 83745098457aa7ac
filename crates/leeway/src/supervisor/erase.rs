//! Erasing a run's content. SEAM: privacy
