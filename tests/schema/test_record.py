from hypothesis import given, settings
from hypothesis import strategies as st

from recordsmith.schema import record
from recordsmith.tfrecord.example import parse
from tests.support import unframe

records = st.tuples(
    st.integers(-1, 2**63 - 1),
    st.tuples(st.integers(1, 70_000), st.integers(1, 300), st.integers(1, 5)),
    st.sampled_from(["uint8", "uint16", "float32", "jpeg", "png"]),
    st.binary(max_size=20) | st.binary(min_size=105, max_size=135),
    st.binary(max_size=140) | st.just(bytes(20_000)),
)


def payload_of(label, shape, format, source, image):
    head = record.head_of(label, shape, format, len(source), len(image))
    return unframe(record.framed([(head, source, image)]))[0]


@given(records)
def test_tensorflow_parses_what_we_write(tf, values):
    label, (height, width, channels), format, source, image = values
    features = tf.train.Example.FromString(payload_of(*values)).features.feature
    found = {name: list(getattr(f, f.WhichOneof("kind")).value) for name, f in features.items()}
    assert found == {
        "label": [label],
        "pixels": [height * width * channels],
        "height": [height],
        "width": [width],
        "channels": [channels],
        "format": [format.encode()],
        "source": [source],
        "image_raw": [image],
    }


@settings(max_examples=500)
@given(records, st.data())
def test_the_fast_path_equals_protobuf_or_declines(values, data):
    sound = payload_of(*values)
    assert record.recognise(b"xyz" + sound + b"xyz", 3, 3 + len(sound))
    changed = bytearray(sound)
    place = data.draw(st.integers(0, min(len(sound), 300) - 1))
    changed[place : place + data.draw(st.integers(0, 1))] = data.draw(st.binary(max_size=1))
    both = sound + bytes(changed)
    heads = record.recognise_all(both, [0, len(sound)], [len(sound), len(both)])
    for payload, head in zip((sound, bytes(changed)), heads, strict=True):
        assert head == record.recognise(payload, 0, len(payload))
        if head:
            plain = {name: (f.kind, list(f.values)) for name, f in parse(payload).features.items()}
            assert record.features_of(head, payload) == plain
