"""tests/miopen holds these verdicts against the real MIOpen."""

import pytest

from ai_rocm.settings.miopen_files import record_fault

NAME = "gfx1100_48.HIP.3_5_1_.ufdb.txt"
# As MIOpen 7.2.4 wrote it.
FIRST = b"2-4-4-3x3-2-2-2-1-0x0-1x1-1x1-0-NCHW-FP32-F=GemmFwdRest:0.00116957,288,miopenConvolutionFwdAlgoGEMM"
RECORD = FIRST + b";ConvDirectNaiveConvFwd:0.000434333,0,miopenConvolutionFwdAlgoDirect"


def test_a_record_is_sound_only_where_a_solvers_part_ends():
    sound = [RECORD[:end] for end in range(1, len(RECORD) + 1) if not record_fault(NAME, RECORD[:end])]
    assert sound == [FIRST, FIRST + b";", RECORD]


@pytest.mark.parametrize(
    ("name", "line", "fault"),
    [
        (NAME, RECORD + b"\r\n", None),
        (NAME, b"\r\n", None),
        (NAME, b"key=ConvBinWinogradRxSFused:0.1,0,fusion\n", None),
        (NAME, RECORD[:70] + RECORD, "is cut off"),
        (NAME, RECORD[:70] + b"\0" * 9, "is not a record"),
        ("gfx1100_48.HIP.3_5_1_.udb.txt", b"key=ConvBinWinogradRxSf2x3:48\n", None),
    ],
)
def test_other_lines(name, line, fault):
    assert record_fault(name, line) == fault
