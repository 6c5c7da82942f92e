"""Sources of boxes. A reader for each format gives an `AnnotationSet`, and one builder the rest."""
