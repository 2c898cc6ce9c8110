"""From a media file to windows of speech, as a stream."""
