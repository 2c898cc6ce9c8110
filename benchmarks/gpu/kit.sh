#!/usr/bin/env bash
# Run the GPU benchmark on a machine with no network, whose image has torch, transformers, numba,
# scipy and onnxruntime.
#
#   benchmarks/gpu/kit.sh pack [PYTHON_VERSION]    with a network: put the other packages in .gpu-kit
#   benchmarks/gpu/kit.sh run [ARGUMENT...]        there, in a copy of the checkout with that folder
set -euo pipefail
cd "$(dirname "$0")/../.."

wheels='alembic|amqp|annotated-types|av|billiard|celery|click-didyoumean|click-plugins|click-repl'
wheels+='|cronsim|decorator|kombu|librosa|mako|platformdirs|prompt.toolkit|py3langid|pydantic'
wheels+='|pydantic.core|pydantic-settings|python-dotenv|python-json-logger|rapidfuzz|silero-vad'
wheels+='|sqlalchemy|typing-inspection|tzdata|tzlocal|vine|wcwidth|webencodings'
wheels+='|anyascii|budoux|cffi|jiwer|num2words|pooch|pycparser|soundfile|soxr'

case "${1:-}" in
pack)
    scratch=$(mktemp -d)
    python3 -m pip install --quiet --no-deps --no-compile --target "$scratch" --only-binary :all: \
        --python-version "${2:-3.12}" --requirement <(grep -iE "^($wheels)==" constraints.txt)
    python3 -m pip install --quiet --no-deps --no-compile --target "$scratch" .
    mkdir -p .gpu-kit
    tar -C "$scratch" -cJf .gpu-kit/packages.tar.xz .  # smaller than the wheels
    rm -r "$scratch"
    du -h .gpu-kit/packages.tar.xz
    ;;
run)
    packages=$(mktemp -d)
    tar -C "$packages" -xf .gpu-kit/packages.tar.xz
    # The checkout's code comes first, so that an edit needs no new kit.
    PYTHONPATH=$(printf "$PWD/%s:" api cli core migrations models worker)$packages \
        python3 -m benchmarks.gpu "${@:2}"
    ;;
*) sed -n '2,6s/^# \?//p' "$0" && exit 2 ;;
esac
