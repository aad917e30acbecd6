import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from crowdpilot.loop.columns import Groups


@given(st.lists(st.lists(st.integers(0, 6))), st.sets(st.integers(0, 6)))
def test_groups_find_what_a_scan_finds(batches, wanted):
    groups = Groups()
    for batch in [[], *batches]:
        groups.extend(np.array(batch, np.int64), 7)
    owners = [group for batch in batches for group in batch]
    expected = [member for member, group in enumerate(owners) if group in wanted]
    assert groups.members(np.array(list(wanted), np.int64)).tolist() == expected
