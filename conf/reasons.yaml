# The templates of the `reason` column, by reason type. Reword or translate any of them with the
# setting score.reasons.templates, and turn off a type or a template with score.reasons.disabled.
# A replacement may leave placeholders out. {title} is a movie that the user watched.

story:
  two_words: "Like {title}: “{word}” and “{second_word}”"
  one_word: "Shares a theme with {title}: “{word}”"
cast:
  # `cast` holds actors and directors, so the wording must suit both.
  person: "{person}, from {title}"
tags:
  genre: "{genre}, like {title}"
audience:
  next_in_series: "Next after {title}"
  same_series: "From the same series as {title}"
  co_watch: "Viewers of {title} also watched this"
  successor: "Often watched after {title}"
  watch: "Because you watched {title}"

# These name nothing about the user.
trend:
  trending: Trending now
popular:
  popular: Popular with other viewers
new:
  new: New to the catalogue
promoted:
  promoted: Featured
other:
  # The last resort, which cannot be turned off.
  other: Worth a look
