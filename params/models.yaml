# Judges, evolution targets and generators, and the labs of the models that you grade.
# Any OpenAI-compatible endpoint works. Remove the # from an entry to use it.
models:
