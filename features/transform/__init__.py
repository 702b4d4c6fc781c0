"""The one `preprocessing_fn`: Beam runs it for training, and every SavedModel contains it."""
