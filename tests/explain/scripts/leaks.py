import gc

import keeper

gc.disable()
keeper.leak()
keeper.train()
