"""InferenceX's master files, workflows and generator, and the jobs that they give."""
