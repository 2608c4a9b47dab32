# The phrases that synthetic stories are made of. Alternatives are separated by "|".
# Three themes share each genre, so a story says more about a movie than its genres do.
# `niches` holds the topical words of a theme's first niches. Further niches get generated words.
themes:
  seafaring:
    genre: Adventure
    title: Tide|Harbour|Compass|Voyage|Anchor
    role: a disgraced sea captain|a young sailor|a retired pirate|a ship's navigator
    place: a smugglers' harbour|an island ringed by reefs|a pirate ship|a lighthouse above the sea
    thing: a sailor's compass|a chart of the reefs|a pirate's treasure|the captain's logbook
    goal: sail the ship through the reefs|raise a sunken galleon|finish the voyage|reach the pirate island
    trouble: the ship's crew turns to mutiny|a gale tears the sails|pirates blockade the harbour
    niches: whalers harpoons whales blubber|divers pearls lagoons oysters
  mountaineering:
    genre: Adventure
    title: Summit|Glacier|Ridge|Ascent|Avalanche
    role: a mountain guide|a stubborn climber|an alpine rescuer|a veteran mountaineer
    place: a camp on the glacier|a hut below the summit|a frozen mountain pass|a snowbound ridge
    thing: a frayed climbing rope|a climber's ice axe|a map of the glacier|a photograph of the summit
    goal: climb the north ridge|reach the summit|rescue the stranded climbers|cross the glacier
    trouble: an avalanche buries the camp|a blizzard closes the mountain|a crevasse splits the glacier
    niches: huskies sleds mushers tundra|volcanoes lava craters eruptions
  archaeology:
    genre: Adventure
    title: Tomb|Temple|Relic|Dune|Idol
    role: a penniless archaeologist|a desert explorer|a scholar of ancient scripts|a relic hunter
    place: a buried temple|the desert ruins|an ancient tomb|an oasis among the dunes
    thing: an ancient scroll|a jade idol|a relic from the tomb|a carved temple tablet
    goal: excavate the temple|decipher the ancient scroll|lead an expedition into the desert|unseal the tomb
    trouble: a sandstorm swallows the expedition|looters raid the tomb|the temple begins to crumble
    niches: pharaohs mummies pyramids hieroglyphs|fossils dinosaurs mammoths amber
  space:
    genre: Science Fiction
    title: Orbit|Comet|Nebula|Starship|Moon
    role: a homesick astronaut|a starship pilot|a rocket engineer|an astronomer from a lunar colony
    place: a station in orbit|a colony on a distant planet|a drifting starship|an asteroid mine
    thing: an alien signal|an astronaut's helmet|a map of the galaxy|a fragment of a comet
    goal: land on the alien planet|steer the starship into orbit|launch the rocket|cross the galaxy
    trouble: an asteroid strikes the station|the starship loses oxygen|an alien fleet enters orbit
    niches: wormholes pulsars quasars telescopes|terraforming rovers domes greenhouses
  robots:
    genre: Science Fiction
    title: Circuit|Android|Machine|Algorithm|Prototype
    role: a robot mechanic|an android with doubts|a reclusive programmer|a designer of thinking machines
    place: a robot factory|a neon data centre|an android scrapyard|a city run by machines
    thing: a robot's memory chip|a forbidden algorithm|an android prototype|a burnt circuit
    goal: teach a robot to dream|free the androids|rewrite the machine's code|reboot the network
    trouble: the robots stop obeying|a virus infects the network|the machines rewrite their code
    niches: hackers firewalls passwords encryption|cyborgs implants drones exoskeletons
  time_travel:
    genre: Science Fiction
    title: Paradox|Century|Clock|Tomorrow|Loop
    role: a weary time traveller|a physicist from the future|an eccentric clockmaker|a historian of lost timelines
    place: the wrong century|a laboratory outside time|a portal to the future|a clock tower stuck in a loop
    thing: a clock that runs backwards|a newspaper from the future|a portal key|a time traveller's notebook
    goal: repair the timeline|escape the time loop|undo the paradox|return to the right century
    trouble: a paradox erases the future|the portal collapses|the timeline splits
    niches: gladiators chariots legions emperors|airships automatons zeppelins steamworks
  heist:
    genre: Crime
    title: Vault|Diamond|Heist|Getaway|Safe
    role: a charming jewel thief|an ageing safecracker|a getaway driver|a gifted forger
    place: a casino vault|a guarded bank|a diamond exchange|a thieves' hideout
    thing: a stolen diamond|the blueprints of the vault|a forged bank pass|a bag of casino loot
    goal: crack the vault|steal the diamonds|pull off a perfect heist|rob the casino
    trouble: the vault alarm rings|a thief runs off with the loot|the bank doubles its guards
    niches: paintings galleries auctioneers masterpieces|poker roulette gamblers croupiers
  detective:
    genre: Crime
    title: Alibi|Clue|Inspector|Suspect|Fingerprint
    role: a sleepless detective|a fussy police inspector|an amateur sleuth|a homicide sergeant
    place: the scene of a murder|a police precinct|a hotel full of suspects|a detective agency
    thing: a puzzling clue|a smudged fingerprint|a bottle of poison|the victim's diary
    goal: solve the murder|break the suspect's alibi|unmask the killer|follow the clues
    trouble: the police arrest the wrong suspect|a second murder baffles the detectives|every suspect has an alibi
    niches: spies ciphers defectors microfilm|mobsters bootleggers speakeasies racketeers
  courtroom:
    genre: Crime
    title: Verdict|Jury|Witness|Appeal|Trial
    role: an idealistic lawyer|a stern judge|a doubting juror|an ambitious prosecutor
    place: a packed courtroom|a failing law firm|the jury room|the court of appeal
    thing: a sealed testimony|a witness statement|the judge's gavel|a transcript of the trial
    goal: overturn the verdict|convince the jury|win the trial|defend an innocent client in court
    trouble: a witness lies under oath|the judge halts the trial|the jury cannot reach a verdict
    niches: whistleblowers lobbyists senators bribes|prisons wardens parole convicts
  wedding:
    genre: Romance
    title: Bride|Bouquet|Vow|Proposal|Honeymoon
    role: a wedding planner|a runaway bride|a nervous groom|a lovelorn florist
    place: a lavish wedding|a bridal shop|an engagement party|a honeymoon villa
    thing: an engagement ring|the bride's bouquet|a wedding invitation|a page of unspoken vows
    goal: stop the wedding|marry for love|propose to an old sweetheart|reunite the bride and groom
    trouble: the groom gets cold feet|the bride calls off the wedding|a former fiancé objects to the marriage
    niches: vineyards winemakers grapes corks|matchmakers horoscopes chaperones suitors
  dance:
    genre: Romance
    title: Waltz|Tango|Ballroom|Pirouette|Dancer
    role: a ballet dancer|a tango teacher|an exacting choreographer|a shy ballroom champion
    place: a faded ballroom|a ballet academy|a tango club|a rooftop dance studio
    thing: a pair of ballet slippers|a dancer's gown|the steps of a forgotten waltz|a tango trophy
    goal: dance the final waltz|master the tango|join the ballet|find the perfect dance partner
    trouble: the lead dancer twists an ankle|the ballet cancels its season|the ballroom is put up for sale
    niches: flamenco castanets guitars fiestas|skaters rinks skates medals
  royal_court:
    genre: Romance
    title: Crown|Duchess|Palace|Throne|Masquerade
    role: a rebellious princess|an exiled prince|a widowed duke|the queen's portrait painter
    place: the royal palace|a duke's estate|the queen's masquerade|the palace gardens
    thing: the queen's locket|a royal decree|a prince's love letter|a jewelled crown
    goal: give up the throne|woo the duchess|attend the coronation|win the queen's blessing
    trouble: a scandal shakes the palace|the king forbids the courtship|a duke claims the throne
    niches: musketeers duels rapiers cardinals|samurai shoguns kimonos calligraphy
  cooking:
    genre: Comedy
    title: Recipe|Kitchen|Feast|Soufflé|Bakery
    role: a temperamental chef|a village baker|a feared restaurant critic|an apprentice cook
    place: a chaotic restaurant kitchen|a tiny bakery|a cooking school|a spice market
    thing: a grandmother's recipe|a chef's copper pan|a jar of rare spices|a stained cookbook
    goal: cook a legendary feast|save the restaurant|bake the perfect pastry|impress the head chef
    trouble: the kitchen catches fire|a critic savages the menu|the chef walks out during dinner
    niches: chocolate truffles pralines cocoa|noodles dumplings woks broth
  road_trip:
    genre: Comedy
    title: Highway|Detour|Motel|Mile|Camper
    role: a chatty hitchhiker|a long-haul trucker|a hopeless motorist|a motel clerk
    place: a roadside motel|a diner on the highway|a lonely petrol pump|the end of a long detour
    thing: a rusty camper van|a useless road atlas|a hitchhiker's suitcase|a stack of motel postcards
    goal: drive the van to the coast|finish the road trip|hitchhike across the country|get back on the highway
    trouble: the van breaks down on the highway|a detour adds a thousand miles|the motel tows the camper
    niches: motorcycles bikers sidecars rallies|circuses clowns acrobats jugglers
  school:
    genre: Comedy
    title: Prom|Semester|Detention|Yearbook|Classroom
    role: a substitute teacher|an awkward student|the class prankster|a flustered school principal
    place: a boarding school|an unruly classroom|the school prom|a college campus
    thing: a copy of the exam|a school yearbook|a teacher's report card|a detention slip
    goal: pass the final exam|become class president|survive the semester|pull the greatest prank in school
    trouble: the principal cancels the prom|the students go on strike|a prank lands the class in detention
    niches: chess grandmasters gambits checkmates|cheerleaders quarterbacks mascots touchdowns
  haunting:
    genre: Horror
    title: Ghost|Attic|Séance|Manor|Whisper
    role: a reluctant ghost hunter|a fraudulent medium|the caretaker of a haunted manor|a haunted novelist
    place: a haunted manor|a candlelit séance|a creaking attic|an overgrown graveyard
    thing: a haunted mirror|a cursed doll|a ghost's portrait|a recording of ghostly whispers
    goal: lay the ghost to rest|lift the curse|summon the spirits|spend a night in the haunted manor
    trouble: a ghost whispers from the attic|the séance wakes a spirit|the curse spreads through the manor
    niches: puppets ventriloquists marionettes mannequins|scarecrows cornfields crows pumpkins
  vampires:
    genre: Horror
    title: Fang|Crypt|Vampire|Dusk|Coffin
    role: a vampire hunter|a melancholy vampire|an immortal count|a doctor of blood disorders
    place: a vampire's crypt|a moonlit cathedral|a cellar lined with coffins|a belfry full of bats
    thing: a wooden stake|a vial of vampire blood|an empty coffin|a silver crucifix
    goal: slay the eldest vampire|resist the thirst for blood|seal the crypt|outlast the undead until sunrise
    trouble: the vampires rise at dusk|the coffins are found empty|fangs leave their mark on the neighbours
    niches: werewolves wolfsbane moors howling|gargoyles catacombs ghouls gravediggers
  outbreak:
    genre: Horror
    title: Quarantine|Fever|Outbreak|Antidote|Horde
    role: an exhausted virologist|a survivor of the outbreak|a quarantine nurse|a zombie tracker
    place: a quarantine zone|a barricaded hospital|a survivors' bunker|a mall overrun by zombies
    thing: a dose of the vaccine|a sample of the plague|a survivor's gas mask|the formula of an antidote
    goal: contain the outbreak|deliver the vaccine|outrun the zombies|cure the infected
    trouble: zombies breach the barricade|the plague mutates|the infected break quarantine
    niches: spores fungi mushrooms mould|locusts swarms wasps larvae
  dragons:
    genre: Fantasy
    title: Dragon|Sword|Knight|Quest|Ember
    role: a timid knight|a dragon tamer|a blacksmith's squire|a wandering swordsman
    place: a dragon's lair|a besieged castle|a knights' tournament|a scorched kingdom
    thing: a dragon's egg|a broken sword|a knight's dented armour|a shield of dragon scales
    goal: tame the dragon|reforge the sword|defend the castle|complete the knight's quest
    trouble: a dragon burns the castle|the knights abandon their quest|trolls invade the kingdom
    niches: vikings longships runes fjords|elves dwarves goblins orcs
  wizardry:
    genre: Fantasy
    title: Spell|Wand|Potion|Sorcerer|Charm
    role: a wizard's apprentice|an absent-minded witch|a banished sorcerer|a seller of magic potions
    place: a wizard's library|a guild of sorcerers|an enchanted potion shop|a witch's cottage
    thing: a book of spells|a cracked wand|a bubbling potion|an enchanted amulet
    goal: break the spell|brew the forbidden potion|learn real magic|outwit the sorcerer
    trouble: a spell goes badly wrong|the magic begins to fade|a witch steals every wand
    niches: alchemists elixirs crucibles quicksilver|genies lamps carpets wishes
  talking_animals:
    genre: Fantasy
    title: Fox|Burrow|Meadow|Owl|Acorn
    role: a talking fox|a brave little rabbit|a grumpy badger|a short-sighted owl
    place: a woodland burrow|the animals' meadow|a hollow oak|the heart of the forest
    thing: a golden acorn|an owl's feather|a badger's honey pot|a trail of paw prints
    goal: unite the forest animals|outsmart the wolves|protect the meadow|guide the rabbits to a new burrow
    trouble: wolves prowl the forest|a flood fills the burrows|the animals of the meadow fall out
    niches: penguins icebergs walruses puffins|lions elephants giraffes zebras
  boxing:
    genre: Drama
    title: Knockout|Round|Contender|Glove|Bell
    role: a washed-up boxer|a gruff boxing coach|a heavyweight contender|a teenage prizefighter
    place: a backstreet boxing gym|a roaring arena|a sparring camp|the championship fight
    thing: a pair of boxing gloves|a championship belt|a boxer's contract|a battered punching bag
    goal: win the championship fight|last twelve rounds|make a boxing comeback|train a heavyweight
    trouble: a promoter fixes the fight|a knockout ends the comeback|the boxing gym loses its coach
    niches: wrestlers sumo grappling dojos|jockeys racehorses stables derbies
  jazz:
    genre: Drama
    title: Trumpet|Melody|Encore|Blues|Quartet
    role: a jazz pianist|a fading blues singer|a street musician|a trumpet prodigy
    place: a smoky jazz bar|an empty concert hall|a music festival|a band's rehearsal room
    thing: a dented trumpet|an unfinished song|a rare jazz album|an out-of-tune piano
    goal: reunite the band|record a jazz album|play a farewell concert|compose the perfect melody
    trouble: the band splits before the concert|the singer's voice fails|a rival steals the song
    niches: orchestras violins symphonies conductors|rappers turntables mixtapes graffiti
  farming:
    genre: Drama
    title: Harvest|Orchard|Acre|Drought|Barn
    role: a proud wheat farmer|a young shepherd|the heir to an orchard|a widowed rancher
    place: the family farm|a neglected orchard|a cattle ranch|a barn among the wheat fields
    thing: the deed to the farm|a sack of seeds|an old tractor|a farmer's almanac
    goal: bring in the harvest|keep the farm|replant the orchard|herd the cattle to fresh pasture
    trouble: a drought withers the crops|the farm goes to auction|frost ruins the harvest
    niches: beekeepers hives bees beeswax|cowboys rodeos lassos mustangs

# A story takes one sentence from each list, in this order: an aside or a subplot, and a niche
# sentence only if the movie is in a niche.
openings:
  - "{hero_in_full}, {role}, leaves {town} for {place}, hoping to {goal}."
  - "After years away from {town}, {hero_in_full}, {role}, turns up at {place}."
  - "{hero_in_full} is {role} from {town} who has sworn to {goal}."
  - "In {town}, {role} named {hero_in_full} inherits {thing}."
  - "Nobody in {town} believes that {hero_in_full}, {role}, can {goal}."
  - "{hero_in_full}, {role} from {town}, is given one week to {goal}."
developments:
  - "With {person}, {role}, {hero} sets out to {goal}."
  - "At {place}, {person} offers {hero} {thing}, at a price."
  - "The only help comes from {person} of {town}, who owns {thing}."
  - "A message from {person} leads to {place} and to {thing}."
  - "{person}, {role} from {town}, has other plans for {thing}."
asides:
  - "Back in {town}, {person} waits for news that never comes."
  - "An old quarrel with {person} has not been forgotten in {town}."
  - "{hero} still owes {person} an apology, and a good deal of money."
  - "Meanwhile {person} arrives from {town}, asking a great many questions."
  - "It has been raining in {town} since the day {person} left."
  - "A promise made to {person} in {town} proves hard to honour."
  - "Along the way, {hero} learns why {person} never went back to {town}."
subplots:
  - "Meanwhile in {town}, {person}, {role}, tries to {goal}."
  - "Far away at {place}, {person} of {town} comes across {thing}."
  - "An old friend, {person} of {town}, is busy trying to {goal}."
niche_sentences:
  - "The trail leads into a world of {0}, {1} and {2}."
  - "Soon {hero} knows all about {0}, {1} and {2}."
  - "Everyone in {town} talks of {0}, {1} and {2}."
  - "Nothing has prepared {hero} for the {0}, the {1} or the {2}."
turns:
  - "Then {trouble}, and {person} puts the blame on {hero}."
  - "When {trouble}, even {person} wants to go home to {town}."
  - "All goes well until {trouble} and {person} disappears with {thing}."
  - "But {trouble}, just as {person} had warned in {town}."
  - "On the worst possible day, {trouble}, and {person} changes sides."
endings:
  - "Now {hero} has one last chance to {goal}."
  - "Everything is decided at {place}, where {person} is waiting."
  - "To {goal}, {hero} will have to trust {person} again."
  - "In the end, {hero} must choose between {thing} and a quiet life in {town}."
  - "What happens next at {place} is still talked about in {town}."
  - "With only {thing} left, {hero} and {person} try once more."

titles:
  - "The {noun} of {town}"
  - "The {adjective} {noun}"
  - "{town}'s {noun}"
  - "{adjective} {noun}"
  - "The {town} {noun}"
  - "{hero} and the {adjective} {noun}"
adjectives: Last|Silent|Golden|Crooked|Distant|Midnight|Borrowed|Second|Hidden|Scarlet|Winter|Restless|Forgotten|Little|Impossible|Paper|Wandering|Bright|Lucky|Final

given_names: Ada|Amara|Anders|Anika|Arlo|Basil|Bea|Bruno|Carmen|Cleo|Dara|Dev|Edda|Elio|Esme|Farid|Felix|Freya|Gita|Hana|Hugo|Ida|Imran|Ines|Ivo|Jonas|Juno|Kenji|Kofi|Lars|Leila|Lena|Lucio|Mabel|Malik|Mei|Milo|Mira|Nadia|Nico|Noor|Odile|Omar|Orla|Otto|Paloma|Petra|Priya|Rafa|Remy|Rosa|Sami|Selma|Soren|Talia|Teo|Uma|Vera|Wren|Xavi|Yara|Yusuf|Zeno|Zora
# Surnames and towns are a start, perhaps a middle, and an end.
starts: Al|Am|Ar|Ash|Bal|Bar|Bel|Ben|Bir|Bran|Bren|Cal|Car|Cas|Cor|Cran|Dal|Dan|Del|Dor|Dun|El|Em|Es|Fal|Far|Fen|Fin|Gal|Gar|Gil|Glen|Hal|Har|Hel|Hol|Is|Jar|Jas|Kel|Ken|Kes|Kir|Lan|Lar|Lin|Lor|Mal|Mar|Mel|Mer|Mon|Mor|Nor|Ol|Or|Os|Pel|Pem|Per|Quin|Ral|Ren|Ros|Sal|Sel|Sil|Tal|Tam|Ter|Tor|Ul|Val|Van|Ver|Wal|Wen|Wil|Win|Yar
middles: a|e|i|o|u|an|en|in|on|ar|er|or|el|il|al|ing|ers|ens|is|es|da|de|di|do|ta|te|ti|to|va|ve|vi|vo|ma|me|mi|mo|na|ne|ni|no|la|le|li|lo|ber|der|ter|ver|ken|den|len|ven|sa|se|si|so|ka|ki|ba|bi
ends: by|berg|born|brook|bury|cott|court|croft|dale|den|dine|don|dora|fell|field|ford|gate|grave|ham|hart|haven|holm|hurst|kin|lake|land|ley|lin|lock|low|man|mere|mont|moor|more|na|nelli|ner|net|nova|quist|ra|rez|rick|ridge|rin|ro|sen|shaw|ski|son|stead|stein|stone|ta|thorpe|ton|vale|van|vik|ville|ward|way|well|wick|win|wood|worth|wright|zano
