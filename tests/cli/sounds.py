"""Read what a synthesis wrote."""

import io

import av
import numpy as np

RATE = 24_000


def samples_of(data, format_name):
    """At 24 kHz, and the length that the file states."""
    if format_name == "pcm":
        return np.frombuffer(data, "<i2") / 32_768, len(data) / 2 / RATE
    resampler = av.AudioResampler("flt", "mono", RATE)
    with av.open(io.BytesIO(data)) as container:
        frames = [*container.decode(audio=0), None]
        stated = container.duration and container.duration / av.time_base
    blocks = [block.to_ndarray()[0] for frame in frames for block in resampler.resample(frame)]
    return np.concatenate(blocks), stated
