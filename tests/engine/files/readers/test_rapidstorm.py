from modescope.engine.data.table import Role


def test_position_fields_are_the_coordinates(read_content):
    identifiers = ["Position-0-0", "Position-0-0-uncertainty", "Position-1-0", "Position-2-0", "Amplitude-0-0"]
    fields = "".join(f'<field identifier="{name}" unit="nanometer" />' for name in identifiers)
    header = f'# <localizations insequence="true">{fields}</localizations>\n'
    result = read_content(header + "9.5 1.2 24.5 3.5 900.5\n16.5 1.4 18.5 2.5 700.5\n6.5 1.1 16.5 4.5 800.5\n", "a.txt")
    assert result.roles == (Role.COORDINATE, Role.PASSTHROUGH, Role.COORDINATE, Role.COORDINATE, Role.PASSTHROUGH)
