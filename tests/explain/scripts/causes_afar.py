"""Uses each part of ``afar`` before a mark of its own."""

import afar
import torch

mark = torch.cuda.nvtx.mark

layer = afar.Attention()
layer.unload()
layer.forward(8)
mark("chosen")

afar.Table().build()
mark("cast")

afar.block(1)
afar.lookup([1])
mark("skipped")

afar.scores(8)
mark("direct")

saver = afar.Saver()
saver.forward(afar.block(48))
afar.block(4)
afar.block(60)
del saver
mark("stored")

gradients = afar.Gradients()
gradients.zero()
gradients.use()
mark("freed")
del gradients
mark("between")

afar.Model().run()
mark("switched")
