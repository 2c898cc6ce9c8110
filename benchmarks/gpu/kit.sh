#!/usr/bin/env bash
# Run the GPU benchmark on a machine with no network, whose image has torch, transformers, numba,
# scipy and onnxruntime.
#
#   benchmarks/gpu/kit.sh pack [PYTHON_VERSION]    with a network: put the other wheels in .gpu-kit
#   benchmarks/gpu/kit.sh run [ARGUMENT...]        there, in a copy of the checkout with that folder
set -euo pipefail
cd "$(dirname "$0")/../.."

wheels='alembic|amqp|annotated-types|av|billiard|celery|click-didyoumean|click-plugins|click-repl'
wheels+='|cronsim|decorator|kombu|librosa|mako|platformdirs|prompt.toolkit|py3langid|pydantic'
wheels+='|pydantic.core|pydantic-settings|python-dotenv|python-json-logger|rapidfuzz|silero-vad'
wheels+='|sqlalchemy|typing-inspection|tzdata|tzlocal|vine|wcwidth|webencodings'

case "${1:-}" in
pack)
    rm -rf .gpu-kit
    python3 -m pip download --quiet --no-deps --dest .gpu-kit --only-binary :all: \
        --python-version "${2:-3.12}" --requirement <(grep -iE "^($wheels)==" constraints.txt)
    python3 -m pip wheel --quiet --no-deps --wheel-dir .gpu-kit .
    du -sh .gpu-kit
    ;;
run)
    packages=$(mktemp -d)
    python3 -m pip install --quiet --no-index --no-deps --target "$packages" .gpu-kit/*.whl
    # The checkout's code comes first, so that an edit needs no new kit.
    PYTHONPATH=$(printf "$PWD/%s:" api cli core migrations models worker)$packages \
        python3 -m benchmarks.gpu "${@:2}"
    ;;
*) sed -n '2,6s/^# \?//p' "$0" && exit 2 ;;
esac
