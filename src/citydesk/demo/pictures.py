"""A landscape for each story, as SVG."""

from random import Random

WIDTH, HEIGHT, RIDGES = 600, 400, 4


def picture(name: str) -> str:
    """The same for the same name."""
    draw = Random(name).randint
    hue, turn = draw(0, 360), draw(12, 24)
    shapes = [
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="hsl({hue},55%,84%)"/>',
        f'<circle cx="{draw(90, 510)}" cy="{draw(90, 150)}" r="{draw(35, 65)}" fill="#fffaeb"/>',
    ]
    for ridge in range(1, RIDGES + 1):
        level, rise = 130 + 55 * ridge, 65 - 10 * ridge
        points = [f"{x},{level + draw(-rise, rise)}" for x in range(0, WIDTH + 1, 100)]
        shapes.append(
            f'<path d="M0,{HEIGHT} L{points[0]} S{" ".join(points[1:])} V{HEIGHT}" '
            f'fill="hsl({hue + turn * ridge},{46 - 3 * ridge}%,{82 - 15 * ridge}%)"/>'
        )
    frame = f'width="{WIDTH}" height="{HEIGHT}" viewBox="0 0 {WIDTH} {HEIGHT}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>{"".join(shapes)}</svg>'
