"""The formats in which a result can be had: text, subtitles and audio."""
