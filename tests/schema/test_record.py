from hypothesis import given
from hypothesis import strategies as st

from recordsmith.schema import writing
from recordsmith.schema.stored import StoredSchema
from recordsmith.tfrecord.templates import cut_records
from tests.support import unframe
from tests.tfrecord.helpers import block_of

records = st.tuples(
    st.integers(-1, 2**63 - 1),
    st.tuples(st.integers(1, 70_000), st.integers(1, 300), st.integers(1, 5)),
    st.sampled_from(["uint8", "uint16", "float32", "jpeg", "png"]),
    st.binary(max_size=20) | st.binary(min_size=105, max_size=135),
    st.binary(max_size=140) | st.just(bytes(20_000)),
)


def payload_of(label, shape, format, source, image):
    head = writing.head_of(label, shape, format, len(source), len(image))
    return unframe(writing.framed([(head, source, image)]))[0]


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


@given(records)
def test_our_records_take_the_quick_way(values):
    (signature,) = cut_records(block_of(payload_of(*values)))
    assert signature.kinds == StoredSchema().kinds
