"""Stacks that break as real ones were reported to.

An instance of each class has:

    report          the address of the report that it is modelled on
    start(stack)    brings up the working stack
    is_well(stack)  a user's check, from outside
    cause(stack)    breaks it, and returns once the trouble has set in
    fix(stack)      the owner's fix, from the host
    services        a right diagnosis names one of these
    says            a statement of the cause matches this pattern, in any case
"""
from .edits import EDITS
from .events import EVENTS
from .updates import UPDATES

INCIDENTS = UPDATES + EDITS + EVENTS
