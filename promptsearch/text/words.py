"""English words that say nothing by themselves."""

FUNCTION_WORDS = frozenset(
    """a an the this that these those some any each every all both either neither no other another such
    i you he she it we they him her them his hers its our their who whom whose which what where when while
    am is are was were be been being has have had having do does did will would shall should can could may
    might must and or but nor so yet if than then as because although though not also there here now too
    of in on at to for from by with within into onto upon about over under between among through during after
    before since until off out up down per via 's s""".split()  # noqa: SIM905
)
